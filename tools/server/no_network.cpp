#include "support/error.h"
#include "tools/server/serve.h"

namespace nopal::server {

void serve(cli::Invocation& /*invocation*/) {
  fail(ErrorKind::kUnsupported, "this build has no server; use one with NOPAL_WITH_NETWORK");
}

}  // namespace nopal::server
