#include "convert/sources/tokenizer_files.h"

#include <algorithm>
#include <map>
#include <set>

#include "convert/sources/input.h"
#include "convert/sources/vocabulary_files.h"
#include "support/json.h"
#include "support/strings.h"

namespace nopal::source {
namespace {

struct VocabularyFormat {
  const char* file;
  std::string (*read)(const Path& folder, const VocabularySettings& settings);
};

// The first whose file is there applies.
constexpr VocabularyFormat kVocabularyFormats[] = {
    {"tokenizer.json",
     [](const Path& folder, const VocabularySettings&) { return read_text(folder / "tokenizer.json"); }},
    {"merges.txt", convert_vocab_and_merges},
    {"tokenizer.model", convert_sentencepiece},
    {"vocab.txt", convert_word_pieces},
};

const VocabularyFormat* find_vocabulary(const Path& folder) {
  const auto* found = std::ranges::find_if(
      kVocabularyFormats, [&](const VocabularyFormat& format) { return is_present(folder / format.file); });
  return found != std::end(kVocabularyFormats) ? found : nullptr;
}

// A token is its text, or an object with the text as its "content".
Json token_text(const Json& token) { return token.contains("content") ? token.at("content") : token; }

void copy_tokens(const Json& from, Json& tokens) {
  for (const auto& [key, value] : from.items()) {
    if (key.ends_with("_token") && token_text(value).is_string()) tokens[key] = token_text(value);
  }
}

}  // namespace

bool TokenizerFiles::has_vocabulary() const { return find_vocabulary(folder_) != nullptr; }

bool TokenizerFiles::has_settings() const { return is_present(settings_path()); }

std::string TokenizerFiles::tokenizer_json(const Json& config) const {
  const VocabularyFormat* format = find_vocabulary(folder_);
  if (format == nullptr) {
    fail(ErrorKind::kNotFound,
         "{} has no tokenizer.json, tokenizer.model, merges.txt or vocab.txt; download the tokenizer",
         folder_.string());
  }
  const Json settings = read_optional_object(settings_path()), special = special_tokens();
  const JsonFields options(settings, settings_path().string());
  const std::string model_type = JsonFields(config, "the model's configuration").string("model_type", "");
  return format->read(
      folder_, {options, {special, "the special tokens"}, ascii_lower(options.string("tokenizer_class", model_type))});
}

Json TokenizerFiles::added_tokens() const {
  const Json settings = read_optional_object(settings_path());
  const Json map = read_optional_object(folder_ / "special_tokens_map.json");
  Json named = Json::array();
  for (const Json& token : special_tokens()) named.push_back(token);
  for (const Json* file : {&settings, &map}) {
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : file->value(key, Json())) named.push_back(token_text(token));
    }
  }

  std::multimap<double, Json> by_id;
  if (const Json decoder = settings.value("added_tokens_decoder", Json()); decoder.is_object()) {
    for (const auto& [id, token] : decoder.items()) {
      if (!token.is_object())
        JsonFields(settings, settings_path().string()).reject("added_tokens_decoder", "tokens by id");
      by_id.emplace(std::strtoull(id.c_str(), nullptr, 10), token)->second["overrides"] = true;
    }
  } else {
    const Path path = folder_ / "added_tokens.json";
    const Json ids = read_optional_object(path);
    for (const auto& [text, id] : ids.items()) {
      if (!id.is_number_unsigned()) fail(ErrorKind::kBadFile, "{} has no id for {}", path.string(), quote(text));
      by_id.emplace(id.get<double>(), Json{{"content", text}});
    }
  }

  std::set<std::string> special;
  for (const Json& text : named) {
    if (text.is_string()) special.insert(text.get<std::string>());
  }
  Json tokens = Json::array();
  for (auto& [id, token] : by_id) {
    const Json text = token_text(token);
    if (text.is_string() && special.contains(text.get<std::string>())) token["special"] = true;
    tokens.push_back(std::move(token));
  }
  for (const Json& text : named) {
    // A single byte, such as a pad token "!", must stay what ordinary text is made of.
    if (text.is_string() && text.get_ref<const std::string&>().size() > 1)
      tokens.push_back({{"content", text}, {"special", true}});
  }
  return tokens;
}

std::string TokenizerFiles::chat_template() const {
  if (is_present(folder_ / "chat_template.jinja")) return read_text(folder_ / "chat_template.jinja");
  const Path path = settings_path();
  const Json settings = read_optional_object(path);
  const JsonFields fields(settings, path.string());
  const Json* named_templates = fields.find("chat_template");
  if (named_templates == nullptr || !named_templates->is_array()) return fields.string("chat_template", "");
  for (const Json& item : *named_templates) {
    const JsonFields named(item, "a chat template of " + path.string());
    if (named.string("name") == "default") return named.string("template");
  }
  fail(ErrorKind::kBadFile, "{} has no chat template named \"default\"; put the one to use in chat_template.jinja",
       path.string());
}

Json TokenizerFiles::special_tokens() const {
  const Json settings = read_optional_object(settings_path());
  const Json map = read_optional_object(folder_ / "special_tokens_map.json");
  // As in transformers, the map has the last word only in the older layout, which has no added_tokens_decoder.
  const bool map_wins = !settings.contains("added_tokens_decoder");
  Json tokens = Json::object();
  copy_tokens(map_wins ? settings : map, tokens);
  copy_tokens(map_wins ? map : settings, tokens);
  if (settings.contains("extra_special_tokens")) copy_tokens(settings.at("extra_special_tokens"), tokens);
  return tokens;
}

}  // namespace nopal::source
