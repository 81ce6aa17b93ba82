// For headers: the full JSON library is slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace nopal {

// Keys keep their order, which chat templates and people both notice.
using Json = nlohmann::ordered_json;

}  // namespace nopal
