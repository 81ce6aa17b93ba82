// Makes a Service from the flags and the configuration, at the start and at each reload.
#pragma once

#include <memory>

#include "tools/common/invocation.h"
#include "tools/server/api/service.h"

namespace nopal::server {

// The flags, with the configuration's `[server]` for those that were not given.
Json read_server_settings(const cli::Invocation& invocation, const Json& configuration);

// Downloads, conversions and the first indexing take minutes, so they happen here, where no request waits for them.
// Ctrl-C stops them.
std::shared_ptr<Service> start_service(cli::Invocation& invocation, const Json& configuration, bool is_loopback,
                                       PersistentState& persistent);

}  // namespace nopal::server
