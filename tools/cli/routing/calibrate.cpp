#include "tools/cli/invocation.h"

namespace nopal::cli {

Command calibrate_command() {
  return {"calibrate", "Not built yet", {}, [](Invocation&) { throw UsageError("not built yet"); }};
}

}  // namespace nopal::cli
