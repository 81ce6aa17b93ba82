#include "convert/join.h"

#include "models/cact/writer.h"
#include "support/json.h"

namespace nopal::convert {

namespace {

void copy_tensors(const cact::Reader& reader, cact::Writer& writer) {
  for (const cact::Tensor& tensor : reader.tensors()) {
    writer.add(tensor);
    reader.release_pages();
  }
}

}  // namespace

void copy_with_blob(const cact::Reader& model, const std::string& name, std::string_view blob, File& output) {
  cact::Writer writer(output);
  copy_tensors(model, writer);
  if (!blob.empty()) writer.add_blob(name, std::as_bytes(std::span(blob)));
  writer.finish(model.metadata());
}

void join(const cact::Reader& language, const cact::Reader& encoder, const std::string& family, File& output) {
  cact::Writer writer(output);
  copy_tensors(language, writer);
  copy_tensors(encoder, writer);
  Json metadata = language.metadata();
  const Json& other = encoder.metadata();
  metadata["family"] = family;
  metadata["parameters"] = metadata["parameters"].get<std::int64_t>() + other["parameters"].get<std::int64_t>();
  for (const char* key : {"components", "quality"}) {
    if (other.contains(key)) metadata[key].update(other[key]);
  }
  // With two encoders, the file records the lower cosine.
  if (const Json::json_pointer cosine("/quality/cosine"); language.metadata().contains(cosine))
    metadata[cosine] = std::min(metadata[cosine].get<double>(), language.metadata()[cosine].get<double>());
  writer.finish(metadata);
}

}  // namespace nopal::convert
