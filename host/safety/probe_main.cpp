// nopal-probe load|open LIBRARY SECONDS [KEY VALUE]...
// The child's side of probe.h.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "host/execution/thread_team.h"
#include "host/plugins/backend.h"
#include "host/safety/probe.h"

namespace nopal::host {
namespace {

void report(char letter) {
  if (write(kProbeDescriptor, &letter, 1) != 1) _exit(EXIT_FAILURE);
}

std::uint32_t open_and_close(LoadedPlugin loaded, BackendOptions options) {
  ThreadTeam team(1);
  const Cache no_cache;
  try {
    const Settings settings;
    return Backend(std::move(loaded), std::move(options), {}, {team, no_cache, [](std::string_view) {}, settings})
        .device()
        .kind;
  } catch (const Error&) {
    return 0;
  }
}

char try_plugin(bool open, const Path& library, BackendOptions options) {
  try {
    LoadedPlugin loaded = load_plugin(library);
    check_plugin(*loaded.plugin);
    const std::uint32_t kind = open ? open_and_close(std::move(loaded), std::move(options)) : 0;
    return static_cast<char>('0' + std::min(kind, 9U));
  } catch (const Error&) {
    return kProbeRefused;
  } catch (const std::bad_alloc&) {  // which says nothing about the plugin
    return kProbeRefused;
  }
}

}  // namespace
}  // namespace nopal::host

int main(int count, char** words) {
  using namespace nopal::host;
  if (count < 4) return 2;
  BackendOptions options;
  for (int i = 4; i + 1 < count; i += 2) options[words[i]] = words[i + 1];

  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  fcntl(kProbeDescriptor, F_SETFD, FD_CLOEXEC);
  alarm(std::strtoul(words[3], nullptr, 10));  // ends a hang even if the parent has gone

  report(kProbeStarted);
  report(try_plugin(std::string_view(words[1]) == "open", words[2], std::move(options)));
  _exit(EXIT_SUCCESS);  // a plugin's exit handlers could hang
}
