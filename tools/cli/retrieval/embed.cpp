#include "tools/cli/invocation.h"

namespace nopal::cli {

Command embed_command() {
  return {"embed", "Not built yet", {}, [](Invocation&) { throw UsageError("not built yet"); }};
}

Command search_command() {
  return {"search", "Not built yet", {}, [](Invocation&) { throw UsageError("not built yet"); }};
}

}  // namespace nopal::cli
