#include "models/language/model_file.h"

#include "support/json.h"

namespace nopal::language {

ModelFile::ModelFile(std::shared_ptr<const cact::Reader> reader)
    : reader_(std::move(reader)),
      component_(*reader_, kComponent),
      family_(read_family(JsonFields(component_.settings(), reader_->name()).at("config"))),
      tokenizer_(component_.blob("tokenizer")) {
  family_->takes_insertions = cact::Component::is_in(*reader_, "vision");
  const JsonFields fields(component_.settings(), reader_->name());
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
                      JsonFields(component_.settings(), reader_->name()).at("special_tokens"));
}

}  // namespace nopal::language
