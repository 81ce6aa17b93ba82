// The speech model in a .cact file, of whichever family, placed on backends.
#pragma once

#include "host/runtime.h"
#include "models/cact/reader.h"
#include "models/speech/recognizer.h"

namespace nopal::speech {

class Model {
 public:
  // Both must outlive the model.
  Model(const host::Runtime& runtime, const cact::Reader& reader);

  const Family& family() const { return *family_; }

 private:
  std::unique_ptr<Family> family_;
};

}  // namespace nopal::speech
