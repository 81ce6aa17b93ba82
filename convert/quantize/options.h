// What the user chooses about a conversion.
#pragma once

#include <optional>

#include "support/file.h"

namespace nopal::convert {

constexpr double kHalfPrecisionBits = 16;

// Goes up when the default conversions get better, so that `nopal list` can tell which kept files are older.
constexpr int kConverterVersion = 2;

enum class Target { kCpu, kNpu };

struct Options {
  std::optional<double> bits;  // mean, over the whole model: 1 to 8, or 16
  Path calibration;            // a file or a folder of them; if empty, a language model writes its own text
  std::string encoding;        // of calibration text that is not UTF-8
  Path lora;                   // a PEFT adapter to merge
  Target target = Target::kCpu;
  bool quick = false;  // for a language model, in place of the thorough method
  bool force = false;  // keep even a ruined model
};

}  // namespace nopal::convert
