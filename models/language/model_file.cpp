#include "models/language/model_file.h"

#include <algorithm>

#include "support/json.h"

namespace nopal::language {
namespace {

std::span<const std::byte> tokenizer_image(const cact::Reader& reader) {
  const cact::Tensor* image = reader.find(kTokenizerBlob);
  if (image == nullptr) fail(ErrorKind::kBadFile, "{} has no tokenizer", reader.name());
  return image->stored;
}

}  // namespace

ModelFile::ModelFile(std::unique_ptr<cact::Reader> reader)
    : reader_(std::move(reader)),
      family_(read_family(JsonFields(component(), reader_->name()).at("config"))),
      tokenizer_(tokenizer_image(*reader_)) {
  const JsonFields fields(component(), reader_->name());
  for (const Json& token : fields.at("end_tokens")) {
    if (!token.is_number_unsigned() || token.get<std::uint64_t>() >= family_->vocabulary) {
      fields.reject("end_tokens", "tokens of the vocabulary");
    }
    end_tokens_.push_back(token.get<text::Token>());
  }
}

std::optional<ChatTemplate> ModelFile::chat_template() const {
  const cact::Tensor* blob = reader_->find(kTemplateBlob);
  if (blob == nullptr) return std::nullopt;
  return ChatTemplate({reinterpret_cast<const char*>(blob->stored.data()), blob->stored.size()},
                      JsonFields(component(), reader_->name()).at("special_tokens"));
}

cact::TensorLookup ModelFile::lookup() const {
  return [reader = reader_.get()](const std::string& name) { return reader->find(name); };
}

std::uint32_t ModelFile::cache_type() const {
  const auto tensors = reader_->tensors();
  const bool quantized =
      std::any_of(tensors.begin(), tensors.end(), [](const auto& t) { return t.weight.type == NPL_CODEBOOK; });
  return quantized ? NPL_I8 : NPL_F16;
}

const Json& ModelFile::component() const {
  const Json* found =
      JsonFields(JsonFields(reader_->metadata(), reader_->name()).at("components"), reader_->name()).find(kComponent);
  if (found == nullptr) fail(ErrorKind::kUnsupported, "{} holds no language model", reader_->name());
  return *found;
}

}  // namespace nopal::language
