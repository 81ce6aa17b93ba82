#include "text/tokenizer/tokenizer_compiler.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "support/json.h"
#include "text/tokenizer/tokenizer_description.h"
#include "text/tokenizer/tokenizer_pipeline.h"
#include "text/tokenizer/tokenizer_vocabulary.h"

namespace nopal::text {
namespace {

// Json looks keys up one by one, which would make reading a vocabulary quadratic.
using SortedJson = nlohmann::json;
using Vocabulary = std::unordered_map<std::string, Token>;

constexpr int kMaxJsonDepth = 32;
// Room for the most tokens and merges. Each costs memory before anything can be checked.
constexpr std::size_t kMaxValues = 10'000'000;

bool is_deeper_than(const SortedJson& json, int depth) {
  if (!json.is_structured()) return false;
  return depth == 0 ||
         std::any_of(json.begin(), json.end(), [&](const auto& member) { return is_deeper_than(member, depth - 1); });
}

SortedJson parse(std::string_view text) {
  if (count_json_values(text) > kMaxValues) {
    fail(ErrorKind::kBadFile, "the tokenizer has more than {} values", kMaxValues);
  }
  SortedJson json;
  try {
    json = SortedJson::parse(text);
  } catch (const SortedJson::parse_error& error) {
    fail(ErrorKind::kBadFile, "the tokenizer is not valid JSON at byte {}", error.byte);
  } catch (const SortedJson::out_of_range&) {
    fail(ErrorKind::kBadFile, "the tokenizer holds a number that is too large");
  }
  if (is_deeper_than(json, kMaxJsonDepth))
    fail(ErrorKind::kBadFile, "the tokenizer is over {} levels deep", kMaxJsonDepth);
  return json;
}

// Null if it is missing.
SortedJson take_from_model(SortedJson& tokenizer, const char* key) {
  const auto model = tokenizer.find("model");
  return model != tokenizer.end() && model->contains(key) ? std::move((*model)[key]) : SortedJson();
}

void refuse_unknown_keys(const Json& object, std::string what, std::initializer_list<std::string_view> known) {
  JsonFields(object, std::move(what), ErrorKind::kUnsupported).reject_unknown(known);
}

[[noreturn]] void refuse(const JsonFields& model, std::string_view key) {
  fail(ErrorKind::kUnsupported, "the tokenizer's model has {} {}, which is not supported", key,
       dump_json(model.at(key)));
}

void read_bpe_options(const JsonFields& model, TokenizerDescription& description) {
  description.model = format::kCharacterBpe;
  if (model.number("dropout", 0, 1, 0) != 0) refuse(model, "dropout");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string(affix, "").empty()) refuse(model, affix);
  }
  if (model.boolean("ignore_merges", false)) description.flags |= format::kIgnoreMerges;
  if (model.boolean("fuse_unk", false)) description.flags |= format::kFuseUnknown;
}

void read_model_options(const Json& json, TokenizerDescription& description) {
  const std::string what = "the tokenizer's model";
  const JsonFields model(json, what);
  // Early files name no type.
  const std::string type = model.string("type", json.contains("unk_id")                     ? "Unigram"
                                                : json.contains("max_input_chars_per_word") ? "WordPiece"
                                                                                            : "BPE");
  if (type == "BPE") {
    refuse_unknown_keys(json, what,
                        {"type", "vocab", "merges", "unk_token", "fuse_unk", "ignore_merges", "byte_fallback",
                         "dropout", "continuing_subword_prefix", "end_of_word_suffix"});
    read_bpe_options(model, description);
  } else if (type == "Unigram") {
    refuse_unknown_keys(json, what, {"type", "vocab", "unk_id", "byte_fallback"});
    description.model = format::kUnigram;
  } else if (type == "WordPiece") {
    refuse_unknown_keys(json, what,
                        {"type", "vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
    if (model.string("continuing_subword_prefix") != kContinuation) refuse(model, "continuing_subword_prefix");
    description.model = format::kWordPiece;
    description.longest_word = model.integer("max_input_chars_per_word", 0, UINT32_MAX);
  } else {
    refuse(model, "type");
  }
}

using Pieces = std::vector<TokenizerDescription::Piece>;

Vocabulary read_vocabulary(const SortedJson& json, const Spelling& spelling, Pieces& pieces) {
  if (!json.is_object() || json.empty()) fail(ErrorKind::kBadFile, "the tokenizer's model has no \"vocab\" object");
  Vocabulary vocabulary(json.size());
  for (const auto& [spelled, id] : json.get_ref<const SortedJson::object_t&>()) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= format::Merge::kLimit) {
      fail(ErrorKind::kBadFile, "the tokenizer's id for {} must be a whole number below {}", dump_json(spelled),
           format::Merge::kLimit);
    }
    const auto token = id.get<std::size_t>();
    if (token >= pieces.size()) pieces.resize(token + 1);
    if (!pieces[token].bytes.empty()) fail(ErrorKind::kBadFile, "the tokenizer gives id {} to two tokens", token);
    pieces[token] = spelling.piece_of(spelled);
    vocabulary.emplace(spelled, token);
  }
  return vocabulary;
}

Vocabulary read_scored_vocabulary(const SortedJson& json, const Spelling& spelling, Pieces& pieces) {
  if (!json.is_array() || json.empty()) fail(ErrorKind::kBadFile, "the tokenizer's model has no \"vocab\" array");
  Vocabulary vocabulary(json.size());
  for (const SortedJson& entry : json) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number()) {
      fail(ErrorKind::kBadFile, "the tokenizer's token {} is not a spelling and a score", pieces.size());
    }
    // Of two tokens with one spelling, the `tokenizers` package uses the last.
    const auto [known, is_new] = vocabulary.emplace(entry[0].get<std::string>(), pieces.size());
    if (!is_new) pieces[std::exchange(known->second, pieces.size())].ordinary = false;
    pieces.push_back(spelling.piece_of(known->first));
    pieces.back().score = entry[1].get<double>();
  }
  return vocabulary;
}

Token token_of(const Vocabulary& vocabulary, const std::string& spelling, std::string_view needed_by) {
  const auto found = vocabulary.find(spelling);
  if (found == vocabulary.end()) {
    fail(ErrorKind::kBadFile, "the tokenizer's vocabulary lacks {}, named in its {}", dump_json(spelling), needed_by);
  }
  return found->second;
}

// Written as "a b" in older files and as ["a", "b"] in newer ones.
std::pair<std::string, std::string> halves_of(const SortedJson& merge, std::size_t rank) {
  if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string()) {
    return {merge[0].get<std::string>(), merge[1].get<std::string>()};
  }
  const std::string text = merge.is_string() ? merge.get<std::string>() : "";
  if (std::ranges::count(text, ' ') != 1) fail(ErrorKind::kBadFile, "the tokenizer's merge {} is not a pair", rank);
  return {text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1)};
}

std::vector<TokenizerDescription::Merge> read_merges(const SortedJson& json, const Vocabulary& vocabulary) {
  if (!json.is_array()) fail(ErrorKind::kBadFile, "the tokenizer's model has no \"merges\" array");
  std::vector<TokenizerDescription::Merge> merges;
  for (const SortedJson& merge : json) {
    const auto [left, right] = halves_of(merge, merges.size());
    merges.push_back({token_of(vocabulary, left, "merges"), token_of(vocabulary, right, "merges"),
                      token_of(vocabulary, left + right, "merges")});
  }
  return merges;
}

class AddedTokenReader {
 public:
  AddedTokenReader(const Vocabulary& vocabulary, TokenizerDescription& description)
      : vocabulary_(vocabulary), description_(description) {}

  void read_own(const Json& json) {
    const JsonFields fields(json, "the tokenizer's added token");
    const Token token = fields.integer("id", 0, format::Merge::kLimit - 1);
    // The `tokenizers` package numbers added tokens itself. A file that says otherwise means two things.
    if (const AddedToken& added = add(fields); added.token != token) {
      fail(ErrorKind::kBadFile, "the tokenizer's added token {} has id {}, but its place makes it {}",
           dump_json(added.text), token, added.token);
    }
  }

  void read_extra(const Json& json) {
    const JsonFields fields(json, "an added token of the tokenizer's settings");
    if (fields.boolean("overrides", false) || !places_.contains(fields.string("content"))) add(fields);
  }

  void drop_past(std::size_t rows, std::string_view used_text) {
    std::vector<AddedToken>& added = description_.added_tokens;
    const auto is_past = [&](std::size_t token) { return token >= rows; };
    const std::size_t size = description_.pieces.size();
    if (size <= rows) return;
    std::size_t dropped = 0;
    for (const AddedToken& token : added) {
      if (!is_past(token.token)) continue;
      ++dropped;
      if (used_text.find(token.text) == std::string_view::npos) continue;
      fail(ErrorKind::kBadFile,
           "the model's chats use the token {}, but its {} rows end before that token's id, {}; the embedding was not "
           "resized when the token was added",
           dump_json(token.text), rows, token.token);
    }
    if (dropped < size - rows || (description_.unknown != format::kNoToken && is_past(description_.unknown))) {
      fail(ErrorKind::kBadFile, "the tokenizer has {} tokens, but the model only {}; it is another model's", size,
           rows);
    }
    std::erase_if(added, [&](const AddedToken& token) { return is_past(token.token); });
    std::erase_if(description_.merges,
                  [&](const auto& merge) { return is_past(std::max({merge.left, merge.right, merge.result})); });
    description_.pieces.resize(rows);
  }

 private:
  using AddedToken = TokenizerDescription::AddedToken;

  const AddedToken& add(const JsonFields& fields) {
    const std::string text = fields.string("content");
    if (text.empty()) fields.reject("content", "a string that is not empty");
    const bool special = fields.boolean("special", false);
    const auto [place, is_new] = places_.try_emplace(text, description_.added_tokens.size());
    if (is_new) {
      const auto known = vocabulary_.find(text);
      const Token token = known != vocabulary_.end() ? known->second : description_.pieces.size();
      if (known == vocabulary_.end()) description_.pieces.push_back({.bytes = text});
      description_.added_tokens.push_back({text, token, 0, fields.boolean("normalized", !special)});
    }
    AddedToken& added = description_.added_tokens[place->second];
    // However it is spelt in the vocabulary, only its own text can become a special token.
    if (special) description_.pieces[added.token] = {.bytes = text, .special = true};
    added.flags = 0;
    if (fields.boolean("single_word", false)) added.flags |= format::kSingleWord;
    if (fields.boolean("lstrip", false)) added.flags |= format::kStripLeft;
    if (fields.boolean("rstrip", false)) added.flags |= format::kStripRight;
    return added;
  }

  const Vocabulary& vocabulary_;
  TokenizerDescription& description_;
  std::unordered_map<std::string, std::size_t> places_;  // in the description's added tokens
};

Token read_unknown(const JsonFields& model, const Vocabulary& vocabulary, const TokenizerDescription& description) {
  if (description.model == format::kUnigram) return model.integer("unk_id", 0, std::ssize(description.pieces) - 1);
  const bool spells_all = std::ranges::count(description.pieces, true, &TokenizerDescription::Piece::is_byte) >= 256;
  if (description.model != format::kWordPiece && (spells_all || model.find("unk_token") == nullptr))
    return format::kNoToken;
  return token_of(vocabulary, model.string("unk_token"), "unk_token");
}

}  // namespace

std::vector<std::byte> compile_tokenizer(std::string_view tokenizer_json, const TokenizerExtras& extras) {
  SortedJson sorted = parse(tokenizer_json);
  const SortedJson vocabulary_json = take_from_model(sorted, "vocab");
  const SortedJson merges_json = take_from_model(sorted, "merges");
  // What is left is small.
  const Json json = parse_json(sorted.dump(), "the tokenizer");
  const JsonFields tokenizer(json, "the tokenizer");
  const JsonFields model(tokenizer.at("model"), "the tokenizer's model");

  TokenizerDescription description;
  read_model_options(tokenizer.at("model"), description);
  // Truncation and padding are left over from the last batch before the file was saved; transformers resets them too.
  refuse_unknown_keys(json, "the tokenizer",
                      {"version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer", "model",
                       "post_processor", "decoder"});
  read_pipeline(json, description);

  const Spelling spelling{description.model, model.boolean("byte_fallback", false)};
  const auto read = description.model == format::kUnigram ? read_scored_vocabulary : read_vocabulary;
  const Vocabulary vocabulary = read(vocabulary_json, spelling, description.pieces);
  if (description.model <= format::kCharacterBpe) description.merges = read_merges(merges_json, vocabulary);
  description.unknown = read_unknown(model, vocabulary, description);
  AddedTokenReader added(vocabulary, description);
  if (const Json* own = tokenizer.find("added_tokens")) {
    if (!own->is_array()) tokenizer.reject("added_tokens", "an array");
    for (const Json& token : *own) added.read_own(token);
  }
  if (extras.added_tokens != nullptr) {
    for (const Json& token : *extras.added_tokens) added.read_extra(token);
  }
  added.drop_past(extras.model_rows, extras.used_text);
  std::erase_if(description.merges, [&](const auto& merge) { return description.pieces[merge.result].special; });
  read_post_processors(json, description);
  return write_tokenizer_image(description);
}

}  // namespace nopal::text
