#include "convert/join.h"

#include "models/cact/writer.h"
#include "support/json.h"

namespace nopal::convert {

void join(const cact::Reader& language, const cact::Reader& encoder, const std::string& family, File& output) {
  cact::Writer writer(output);
  for (const cact::Reader* part : {&language, &encoder}) {
    for (const cact::Tensor& tensor : part->tensors()) {
      writer.add(tensor);
      part->release_pages();
    }
  }
  Json metadata = language.metadata();
  const Json& other = encoder.metadata();
  metadata["family"] = family;
  metadata["parameters"] = metadata["parameters"].get<std::int64_t>() + other["parameters"].get<std::int64_t>();
  for (const char* key : {"components", "quality"}) {
    if (other.contains(key)) metadata[key].update(other[key]);
  }
  // Of two encoders, the worse one speaks for both.
  if (const Json::json_pointer cosine("/quality/cosine"); language.metadata().contains(cosine))
    metadata[cosine] = std::min(metadata[cosine].get<double>(), language.metadata()[cosine].get<double>());
  writer.finish(metadata);
}

}  // namespace nopal::convert
