// The open Hexagon tensor processor (HTP), or Qualcomm's emulator of it.
#pragma once

#include <optional>

#include "backends/npu/options.h"
#include "backends/qnn/memory.h"

namespace nopal::qnn {

struct Settings {
  struct Power {
    std::uint32_t corner;  // 0 leaves the clocks to the system
    bool is_only_for_runs;
  };

  explicit Settings(const npu::Options& options);

  std::optional<std::string> library;
  std::optional<api::Chip> chip;  // on hardware the library can tell by itself
  Power power;
  bool shares_weights;
  bool uses_integers;
};

class Connection {
 public:
  explicit Connection(Settings settings);

  const Settings& settings() const { return settings_; }
  const Driver& driver() const { return driver_; }
  SharedMemory& memory() { return memory_; }
  api::Handle backend() const { return backend_.get(); }
  api::Handle device() const { return device_.get(); }
  // The chip and the release.
  std::string describe() const;

  // Frees every handle, and opens the device again. If that fails, the device is lost.
  void reconnect();
  // Around each run.
  void set_busy(bool is_busy) const;

 private:
  void open_device();
  void join_voters();
  api::Status vote(bool raises_clocks) const;

  Settings settings_;
  Driver driver_;
  SharedMemory memory_{driver_};
  Owned log_, backend_, device_, membership_;
  const api::Infrastructure* power_ = nullptr;
  std::uint32_t voter_ = 0;
};

}  // namespace nopal::qnn
