// Which of a repository's files make up a model, and in what order they are fetched.
#pragma once

#include "hub/names.h"
#include "hub/store.h"

namespace nopal::hub {

enum class Contents { kEverything, kWithoutWeights };

// Leaves exactly the model's files in `folder`, checked and all of one commit. What an earlier call left there is
// continued. A model that is one file always comes whole.
void download(const HubId& id, Contents contents, const Path& folder, const Importer& importer, Reporter& reporter);

// The bytes of all the files that `download` fetches, but for a projector. It asks the hub, and keeps nothing.
std::uint64_t download_size(const HubId& id, Reporter& reporter);

}  // namespace nopal::hub
