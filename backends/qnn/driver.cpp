#include "backends/qnn/driver.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <mutex>
#include <span>

#include "backends/npu/failure.h"

namespace nopal::qnn {
namespace {

// The logger gets no argument of ours, and is called from the library's threads too.
struct {
  std::mutex mutex;
  char text[160] = "";
} last_error;

std::string logged_error() {
  const std::lock_guard lock(last_error.mutex);
  return {last_error.text, std::strcspn(last_error.text, "\n")};
}

// The emulator prints a banner to standard output when it loads. The stream is locked meanwhile, so other threads lose
// no output.
class SilencedStdout {
 public:
  SilencedStdout() {
    flockfile(stdout);
    std::fflush(stdout);
    const int nowhere = saved_ < 0 ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0) return;
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
  }
  ~SilencedStdout() {
    std::fflush(stdout);
    if (saved_ >= 0) {
      dup2(saved_, STDOUT_FILENO);
      close(saved_);
    }
    funlockfile(stdout);
  }

 private:
  int saved_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
};

npu::Library load(const std::optional<std::string>& library) {
  if (!kIsEmulator) {
    return {{library.value_or("libQnnHtp.so")}, "install Qualcomm's AI Runtime (QAIRT), and set backends.qnn.library"};
  }
  const std::string remedy = "`./dev qnn-emulator` installs Qualcomm's emulator, for backends.qnn.library to name";
  if (!library) throw npu::Failure(NPL_UNAVAILABLE, "this is no Snapdragon; " + remedy);
  const SilencedStdout silenced;
  return {{*library}, remedy};
}

}  // namespace

Driver::Driver(const std::optional<std::string>& library) : library_(load(library)) {
  const api::Provider* const* providers = nullptr;
  std::uint32_t count = 0;
  check(library_.require<api::ListProviders>(api::kListProviders)(&providers, &count), api::kListProviders);
  for (const api::Provider* provider : std::span(providers, count)) {
    if (provider->backend == api::kHtpBackend && provider->core.major == api::kCoreMajor) provider_ = provider;
  }
  if (provider_ == nullptr) {
    throw npu::Failure(NPL_UNAVAILABLE, "the library is not the libQnnHtp.so of a QAIRT 2 release");
  }
}

void Driver::note_error(const char* format, std::uint32_t /*level*/, std::uint64_t /*time*/, std::va_list arguments) {
  const std::lock_guard lock(last_error.mutex);
  std::vsnprintf(last_error.text, sizeof last_error.text, format, arguments);
}

void Driver::forget_error() {
  const std::lock_guard lock(last_error.mutex);
  last_error.text[0] = '\0';
}

void Driver::check(api::Status status, const char* function) {
  if (status == 0) return;
  const std::uint32_t code = status & 0xffff;
  const std::string fault = std::string(function) + " gave error " + std::to_string(code);
  if (code == api::kRestarted) throw npu::Restarted(fault + ": the DSP crashed and restarted");
  if (code == api::kLinkLost) throw npu::Failure(NPL_DEVICE_LOST, fault + ": the DSP crashed and did not come back");
  if (code == api::kMismatchedLibraries) {
    throw npu::Failure(NPL_UNAVAILABLE, fault + "; take the stub and the skel from the same QAIRT release, and put " +
                                            "the skel's folder in ADSP_LIBRARY_PATH");
  }
  // The compiler gives that code for any graph that it cannot build.
  const bool lacks_memory = code == api::kOutOfMemory && std::strcmp(function, api::kFinalizeGraph.name) != 0;
  const std::string logged = logged_error();
  throw npu::Failure(lacks_memory ? NPL_OUT_OF_MEMORY : NPL_FAILED, logged.empty() ? fault : fault + ": " + logged);
}

}  // namespace nopal::qnn
