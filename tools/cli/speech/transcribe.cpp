#include "tools/cli/invocation.h"

namespace nopal::cli {

Command transcribe_command() {
  return {"transcribe", "Not built yet", {}, [](Invocation&) { throw UsageError("not built yet"); }};
}

}  // namespace nopal::cli
