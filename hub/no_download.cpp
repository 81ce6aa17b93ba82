// Stands in for all the network code in a build without NOPAL_WITH_NETWORK.
#include "hub/download.h"
#include "support/error.h"

namespace nopal::hub {

void download(const HubId& id, Contents, const Path&, const Importer&, Reporter&) {
  fail(ErrorKind::kUnsupported, "{} is not on this machine, and downloads are not built in; give a path instead",
       id.name());
}

std::uint64_t download_size(const HubId& id, Reporter&) {
  fail(ErrorKind::kUnsupported, "the size of {} is unknown, because downloads are not built in", id.name());
}

}  // namespace nopal::hub
