#include "convert/recipes/language.h"

#include <set>

#include "convert/recipes/language_arrangement.h"
#include "convert/recipes/tensor_import.h"
#include "convert/recipes/tokenizer_import.h"
#include "convert/sources/derived.h"
#include "models/cact/writer.h"
#include "models/language/families/family.h"
#include "support/json.h"
#include "text/sampling/options.h"
#include "text/tokenizer/tokenizer.h"

namespace nopal::convert {
namespace {

std::vector<std::string> tensor_names(const source::Source& source) {
  std::vector<std::string> names;
  for (const source::TensorInfo& info : source.tensors()) names.push_back(info.name);
  return names;
}

// transformers has nested it in both ways.
void keep_language_model(source::DerivedSource& source) {
  for (const std::string& name : tensor_names(source)) {
    if (constexpr std::string_view kOuter = "language_model."; name.starts_with(kOuter)) {
      source.rename(name, name.substr(kOuter.size()));
    } else if (constexpr std::string_view kInner = "model.language_model."; name.starts_with(kInner)) {
      source.rename(name, "model." + name.substr(kInner.size()));
    } else if (name != "lm_head.weight") {
      source.drop(name);
    }
  }
}

// Some fine-tunes say that their head is tied to the embedding, and yet bring a different one.
bool has_own_head(const source::Source& source) {
  const source::TensorInfo *head = source.find_tensor("lm_head.weight"),
                           *table = source.find_tensor("model.embed_tokens.weight");
  if (head == nullptr || table == nullptr) return false;
  // Integers come with the ranges of their own activations, which a table lacks.
  if (head->shape != table->shape || head->is_integer()) return true;
  std::vector<float> head_row(head->columns()), table_row(head->columns());
  for (std::int64_t row = 0; row < head->rows(); ++row) {
    source.read_rows(*head, row, head_row);
    source.read_rows(*table, row, table_row);
    if (head_row != table_row) return true;
  }
  return false;
}

// Heads beside the language model's, such as the value head of reinforcement learning, change no logit.
bool is_redundant(const std::string& name) {
  const bool is_extra_head = !name.starts_with("model.") && !name.starts_with("lm_head.");
  return is_extra_head || name == "lm_head.weight" || name.ends_with(".inv_freq");
}

void add_tokens(const Json& config, const char* key, std::uint32_t vocabulary, std::set<text::Token>& tokens) {
  for (const Json& id : config.value(key, Json())) {
    if (id.is_number_integer() && id >= 0 && id < vocabulary) tokens.insert(id.get<text::Token>());
  }
}

// Models name them in up to three places, and often not the same ones in each.
std::set<text::Token> end_tokens(const source::Source& source, const text::Tokenizer& tokenizer,
                                 std::uint32_t vocabulary) {
  std::set<text::Token> tokens;
  add_tokens(source.config(), "eos_token_id", vocabulary, tokens);
  add_tokens(source.generation_config(), "eos_token_id", vocabulary, tokens);
  const Json special = source.special_tokens();
  if (const auto token = tokenizer.find(JsonFields(special, "the special tokens").string("eos_token", "")))
    tokens.insert(*token);
  return tokens;
}

// transformers samples only with do_sample, whose default temperature is 1. Publishers who give a temperature and leave
// do_sample out mean it to be used, and other runtimes do.
Json sampling_settings(const source::Source& source) {
  Json given = source.generation_config();
  if (given.value("top_k", Json()) == -1) given.erase("top_k");  // vLLM's way to turn it off
  const JsonFields fields(given, "the model's generation settings");
  const bool samples = fields.boolean("do_sample", fields.find("temperature") != nullptr);
  Json settings = Json::object();
  if (samples) settings["temperature"] = 1.0;
  for (const auto& [option, value] : text::read_sampling(fields)) {
    if (samples || option != text::kTemperature) settings[option->name] = given[option->name];
  }
  return settings;
}

// Adds the tokenizer's image and the chat template. Returns the file's metadata, but for what the weights decide.
Json add_text(const source::Source& source, const std::string& source_name, const Json& config,
              const language::Family& family, std::span<const std::byte> image, cact::Writer& writer) {
  writer.add_blob(language::kTokenizerBlob, image);
  if (const std::string text = source.chat_template(); !text.empty()) {
    writer.add_blob(language::kTemplateBlob, std::as_bytes(std::span(text)));
  }
  Json component = {{"config", config},
                    {"special_tokens", source.special_tokens()},
                    {"end_tokens", end_tokens(source, text::Tokenizer(image), family.vocabulary)}};
  if (const Json sampling = sampling_settings(source); !sampling.empty()) component["sampling"] = sampling;
  std::set<text::Token> suppressed;
  add_tokens(source.generation_config(), "suppress_tokens", family.vocabulary, suppressed);
  if (!suppressed.empty()) component["suppress_tokens"] = suppressed;
  return {{"source", source_name},
          {"license", source.license()},
          {"family", family.name},
          {"parameters", nullptr},
          {"components", {{language::kComponent, component}}}};
}

}  // namespace

Json describe_language(const source::Source& source, const std::string& source_name, cact::Writer& writer) {
  const std::unique_ptr<language::Family> family = language::read_family(source.config());
  return add_text(source, source_name, language::text_config(source.config()), *family,
                  import_tokenizer(source, family->vocabulary), writer);
}

void import_language(std::unique_ptr<source::Source> original, const std::string& source_name, File& output,
                     Reporter& reporter, const WriteWeights& write_weights) {
  source::DerivedSource source(std::move(original));
  Json config = language::text_config(source.config());
  if (config != source.config()) {
    reporter.warn("only the language model is converted; it will not see or hear");
    keep_language_model(source);
  } else if (source.find_tensor("model.language_model.embed_tokens.weight") != nullptr) {
    keep_language_model(source);  // Qwen3.5's text model is saved under the same names when it is alone
  }
  std::unique_ptr<language::Family> family = language::read_family(source.config());
  // Of two tied matrices, safetensors may have kept either.
  if (family->tied && source.find_tensor("model.embed_tokens.weight") == nullptr) {
    source.rename("lm_head.weight", "model.embed_tokens.weight");
  }
  if (has_own_head(source)) {
    config.erase("tie_embedding");  // LFM2's name for it
    config["tie_word_embeddings"] = false;
    family = language::read_family(config);
  }
  arrange_language(source, *family);
  const auto build = [&](const cact::TensorLookup& lookup) {
    std::vector<cact::Builder> graphs;
    graphs.push_back(language::Network(*family, lookup, NPL_F16).graph);
    return graphs;
  };
  const TensorImport tensors(source, language::kComponent, build, is_redundant);
  const std::vector<std::byte> image = import_tokenizer(source, family->vocabulary);

  cact::Writer writer(output);
  Json metadata = add_text(source, source_name, config, *family, image, writer);
  metadata["parameters"] = tensors.parameters();
  if (write_weights) {
    metadata.merge_patch(write_weights({source, *family, tensors, text::Tokenizer(image)}, writer));
  } else {
    tensors.write(writer, reporter);
  }
  writer.finish(metadata);
}

}  // namespace nopal::convert
