#include "models/language/model_file.h"

#include <cmath>

#include "models/language/families/kv_cache.h"
#include "support/json.h"
#include "text/chat/renderer.h"

namespace nopal::language {

ModelFile::ModelFile(std::shared_ptr<const cact::Reader> reader)
    : reader_(std::move(reader)),
      component_(*reader_, kComponent),
      family_(read_family(JsonFields(component_.settings(), reader_->name()).at("config"))),
      tokenizer_(component_.blob("tokenizer")) {
  family_->takes_insertions = cact::Component::is_in(*reader_, "vision");
  const JsonFields fields(component_.settings(), reader_->name());
  const auto read_tokens = [&](const char* key) {
    std::vector<text::Token> tokens;
    for (const Json& token : fields.at(key)) {
      if (!token.is_number_unsigned() || token.get<std::uint64_t>() >= family_->vocabulary) {
        fields.reject(key, "tokens of the vocabulary");
      }
      tokens.push_back(token.get<text::Token>());
    }
    return tokens;
  };
  end_tokens_ = read_tokens("end_tokens");
  if (const Json* sampling = fields.find("sampling")) {
    sampling_ = text::overridden({}, text::read_sampling({*sampling, "the sampling settings of " + reader_->name()}));
  }
  if (fields.find("suppress_tokens") == nullptr) return;
  for (const text::Token token : read_tokens("suppress_tokens"))
    sampling_.logit_bias.push_back({static_cast<std::uint32_t>(token), -INFINITY});
}

Network ModelFile::network(std::uint32_t context) const {
  Network network(family_->for_context(context), lookup(), component_.cache_type());
  choose_cache_types(network.graph, has_measured_keys());
  return network;
}

bool ModelFile::has_measured_keys() const {
  return JsonFields(component_.settings(), reader_->name()).boolean("measured_keys", false);
}

const chat::Renderer& ModelFile::renderer() const {
  const std::lock_guard lock(mutex_);
  if (renderer_) return *renderer_;
  if (const cact::Tensor* blob = reader_->find(kTemplateBlob)) {
    const std::string_view source(reinterpret_cast<const char*>(blob->stored.data()), blob->stored.size());
    renderer_ = std::make_shared<chat::Renderer>(
        source, JsonFields(component_.settings(), reader_->name()).at("special_tokens"));
  } else {
    renderer_ = std::make_shared<chat::Renderer>();
  }
  return *renderer_;
}

}  // namespace nopal::language
