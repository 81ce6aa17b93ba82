#include "models/speech/model.h"

#include "models/cact/component.h"
#include "support/json.h"

namespace nopal::speech {

Model::Model(const host::Runtime& /*runtime*/, const cact::Reader& reader) {
  const cact::Component component(reader, kComponent);
  fail(ErrorKind::kUnsupported, "{} is of an unknown family", component.file_name());
}

}  // namespace nopal::speech
