#include "tools/server/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

namespace nopal::server {

bool has_service_manager() { return std::getenv("NOTIFY_SOCKET") != nullptr; }

void notify_service_manager(std::string_view state) {
  const char* path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr) return;
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::size_t size = std::string_view(path).copy(address.sun_path, sizeof address.sun_path);
  if (path[0] == '@') address.sun_path[0] = '\0';  // a name in Linux's abstract namespace
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM, 0);
  if (descriptor < 0) return;
  sendto(descriptor, state.data(), state.size(), MSG_DONTWAIT, reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + size);
  close(descriptor);
}

}  // namespace nopal::server
