#include "sdk/c/figures.h"

#include <unistd.h>

#ifdef __APPLE__
#include <mach/mach.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "engine/store.h"

namespace nopal::sdk {
namespace {

struct MemoryUse {
  std::optional<double> peak_resident_bytes;  // mapped pages included
  std::optional<double> private_bytes;
};

#ifdef __APPLE__
MemoryUse memory_use() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  if (task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count) != KERN_SUCCESS)
    return {};
  return {static_cast<double>(info.resident_size_peak), static_cast<double>(info.phys_footprint)};
}
#else
// Not getrusage, whose peak can be that of the program that started this one.
MemoryUse memory_use() {
  constexpr const char* kStatus = "/proc/self/status";
  if (access(kStatus, R_OK) != 0) return {};
  const std::string status = read_file(kStatus);
  const auto bytes = [&](std::string_view key) -> std::optional<double> {
    const std::size_t found = status.find(key);
    if (found == std::string::npos) return std::nullopt;
    return 1024.0 * static_cast<double>(std::strtoull(&status[found + key.size()], nullptr, 10));
  };
  return {bytes("\nVmHWM:"), bytes("\nRssAnon:")};
}
#endif

Json megabytes(std::optional<double> bytes) { return bytes ? Json(rounded(*bytes / 1e6, 1)) : Json(); }

}  // namespace

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describe_file(const cact::Reader& reader) {
  const JsonFields metadata(reader.metadata(), "the metadata of " + reader.name());
  // A source that was opened without converting it has only a list of its tensors, which is empty if it lacks them.
  const Json* listed = metadata.find("source_tensors");
  const std::int64_t parameters = metadata.integer("parameters", listed != nullptr ? 0 : 1, INT64_MAX);
  std::uint64_t weight_bytes = listed != nullptr ? 0 : reader.weight_bytes();
  if (listed != nullptr) {
    for (const Json& tensor : *listed) weight_bytes += JsonFields(tensor, reader.name()).integer("bytes", 0, INT64_MAX);
  }
  const double bits = 8 * static_cast<double>(weight_bytes) / std::max(static_cast<double>(parameters), 1.0);
  Json quality = {{"kl", nullptr}, {"top1", nullptr}, {"cosine", nullptr}};
  if (const Json* kept = metadata.find("quality"); kept != nullptr && kept->is_object()) quality.update(*kept);
  const std::string license = metadata.string("license", ""), method = engine::conversion_method(reader);
  return {{"path", reader.name()},
          {"format_version", listed != nullptr ? Json() : Json(reader.header().version)},
          {"family", metadata.string("family")},
          {"source", metadata.string("source", "")},
          {"license", null_if_empty(license)},
          {"parameters", parameters},
          {"bytes", listed != nullptr ? weight_bytes : reader.header().file_bytes},
          {"weight_bytes", weight_bytes},
          {"bits", rounded(bits, 4)},
          {"method", null_if_empty(method)},
          {"quality", quality}};
}

Json describe_choice(const host::LayerChoice& choice) {
  Json times = Json::object();
  for (const auto& [backend, seconds] : choice.measured_seconds) times[backend->name()] = rounded(seconds * 1e3, 6);
  return {
      {"layer", choice.layer}, {"backend", choice.backend->name()}, {"reason", choice.reason}, {"measured_ms", times}};
}

Json describe_memory() {
  const MemoryUse use = memory_use();
  return {{"ram_usage_mb", megabytes(use.peak_resident_bytes)}, {"ram_private_mb", megabytes(use.private_bytes)}};
}

double speed(std::size_t tokens, double seconds) {
  return seconds > 0 ? rounded(static_cast<double>(tokens) / seconds, 2) : 0;
}

double rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

}  // namespace nopal::sdk
