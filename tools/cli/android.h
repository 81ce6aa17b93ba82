// An Android device, through adb, with a build of Nopal on it.
#pragma once

#include <string>
#include <vector>

#include "support/file.h"
#include "support/json_fwd.h"

namespace nopal::cli {

// The device is the only one that is attached, or the one that ANDROID_SERIAL names.
class AndroidDevice {
 public:
  // Copies the command and its libraries from `build`, a folder that has bin/nopal and lib.
  explicit AndroidDevice(const Path& build);

  // Copies a file unless the device has it already, and returns its path there.
  std::string push(const Path& file) const;
  // Its model, chip and kernel.
  std::string describe() const;
  // Runs nopal with --json. A failure that the command reports in its JSON is returned too.
  Json run(const std::vector<std::string>& arguments) const;

 private:
  std::string folder_ = "/data/local/tmp/nopal";
};

}  // namespace nopal::cli
