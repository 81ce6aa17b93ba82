// The open Hexagon tensor processor (HTP), or Qualcomm's emulator of it.
#pragma once

#include <optional>

#include "backends/npu/options.h"
#include "backends/qnn/driver.h"

namespace nopal::qnn {

struct Settings {
  explicit Settings(const npu::Options& options);

  std::optional<std::string> library;
  std::optional<api::Chip> chip;  // on hardware the library can tell by itself
  std::uint32_t power_corner;     // 0 leaves the clocks to the system
  bool shares_weights;
};

class Connection {
 public:
  explicit Connection(Settings settings);

  const Settings& settings() const { return settings_; }
  const Driver& driver() const { return driver_; }
  api::Handle backend() const { return backend_.get(); }
  api::Handle device() const { return device_.get(); }
  // The chip and the release.
  std::string describe() const;

 private:
  void open_device();
  void vote();

  Settings settings_;
  Driver driver_;
  Owned log_, backend_, device_, vote_;
};

}  // namespace nopal::qnn
