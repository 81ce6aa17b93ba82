// systemd's notices of readiness and of life. Without NOTIFY_SOCKET they do nothing.
#pragma once

#include <string_view>

namespace nopal::server {

bool has_service_manager();
// Such as "READY=1".
void notify_service_manager(std::string_view state);

}  // namespace nopal::server
