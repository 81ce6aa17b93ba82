#include "models/text/tokenizer_compiler.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "models/text/tokenizer_description.h"
#include "models/text/tokenizer_pipeline.h"
#include "models/text/utf8.h"
#include "support/json.h"

namespace nopal::text {
namespace {

// Json looks keys up one by one, which would make reading a vocabulary quadratic.
using SortedJson = nlohmann::json;
using Vocabulary = std::unordered_map<std::string, Token>;

constexpr int kDeepest = 32;

// A byte-level vocabulary spells visible Latin-1 as itself, and the other 68 bytes in order from U+0100.
constexpr auto kByteOfLetter = [] {
  std::array<int, 256 + 68> bytes{};
  std::size_t next_stand_in = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = visible ? byte : -1;
    if (!visible) bytes[next_stand_in++] = byte;
  }
  return bytes;
}();

// A spelling with any other letter stands for itself, and no word can become it.
TokenizerDescription::Piece piece_of(const std::string& spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character letter = first_character(rest);
    if (letter.code >= kByteOfLetter.size() || kByteOfLetter[letter.code] < 0) return {.bytes = spelling};
    bytes += static_cast<char>(kByteOfLetter[letter.code]);
    rest.remove_prefix(letter.size);
  }
  return {.bytes = bytes, .ordinary = true};
}

bool is_deeper_than(const SortedJson& json, int depth) {
  if (!json.is_structured()) return false;
  return depth == 0 ||
         std::any_of(json.begin(), json.end(), [&](const auto& member) { return is_deeper_than(member, depth - 1); });
}

SortedJson parse(std::string_view text) {
  SortedJson json;
  try {
    json = SortedJson::parse(text);
  } catch (const SortedJson::parse_error& error) {
    fail(ErrorKind::kBadFile, "the tokenizer is not valid JSON at byte {}", error.byte);
  } catch (const SortedJson::out_of_range&) {
    fail(ErrorKind::kBadFile, "the tokenizer holds a number that is too large");
  }
  if (is_deeper_than(json, kDeepest)) fail(ErrorKind::kBadFile, "the tokenizer is over {} levels deep", kDeepest);
  return json;
}

// Null if it is missing.
SortedJson take_from_model(SortedJson& tokenizer, const char* key) {
  const auto model = tokenizer.find("model");
  return model != tokenizer.end() && model->is_object() ? std::move((*model)[key]) : SortedJson();
}

void read_model_options(const JsonFields& model, TokenizerDescription& description) {
  const auto refuse = [&](std::string_view key) {
    fail(ErrorKind::kUnsupported, "the tokenizer's model has {} {}, which is not supported", key,
         dump_json(model.at(key)));
  };
  if (model.string("type", "BPE") != "BPE") refuse("type");  // early files name none
  if (model.boolean("byte_fallback", false)) refuse("byte_fallback");
  if (model.number("dropout", 0, 1, 0) != 0) refuse("dropout");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model.string(affix, "").empty()) refuse(affix);
  }
  if (model.boolean("ignore_merges", false)) description.flags |= format::kIgnoreMerges;
  if (model.boolean("fuse_unk", false)) description.flags |= format::kFuseUnknown;
}

void refuse_unknown_keys(const Json& object, std::string what, std::initializer_list<std::string_view> known) {
  JsonFields(object, std::move(what), ErrorKind::kUnsupported).reject_unknown(known);
}

Vocabulary read_vocabulary(const SortedJson& json, std::vector<TokenizerDescription::Piece>& pieces) {
  if (!json.is_object() || json.empty()) fail(ErrorKind::kBadFile, "the tokenizer's model has no \"vocab\" object");
  Vocabulary vocabulary(json.size());
  for (const auto& [spelling, id] : json.get_ref<const SortedJson::object_t&>()) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= format::Merge::kLimit) {
      fail(ErrorKind::kBadFile, "the tokenizer's id for {} must be a whole number below {}", dump_json(spelling),
           format::Merge::kLimit);
    }
    const auto token = id.get<std::size_t>();
    if (token >= pieces.size()) pieces.resize(token + 1);
    if (!pieces[token].bytes.empty()) fail(ErrorKind::kBadFile, "the tokenizer gives id {} to two tokens", token);
    pieces[token] = piece_of(spelling);
    vocabulary.emplace(spelling, token);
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

void read_added_token(const JsonFields& fields, const Vocabulary& vocabulary, TokenizerDescription& description) {
  const std::string text = fields.string("content");
  if (text.empty()) fields.reject("content", "a string that is not empty");
  const Token token = fields.integer("id", 0, format::Merge::kLimit - 1);
  // The `tokenizers` package numbers added tokens itself. A file that says otherwise means two things.
  const auto known = vocabulary.find(text);
  const Token expected = known != vocabulary.end() ? known->second : description.pieces.size();
  if (token != expected) {
    fail(ErrorKind::kBadFile, "the tokenizer's added token {} has id {}, but its place makes it {}", dump_json(text),
         token, expected);
  }
  if (known == vocabulary.end()) description.pieces.push_back({.bytes = text});

  const bool special = fields.boolean("special", false);
  description.pieces[token].special = special;
  std::uint32_t flags = 0;
  if (fields.boolean("single_word", false)) flags |= format::kSingleWord;
  if (fields.boolean("lstrip", false)) flags |= format::kStripLeft;
  if (fields.boolean("rstrip", false)) flags |= format::kStripRight;
  description.added_tokens.push_back({text, token, flags, fields.boolean("normalized", !special)});
}

}  // namespace

std::vector<std::byte> compile_tokenizer(std::string_view tokenizer_json) {
  SortedJson sorted = parse(tokenizer_json);
  const SortedJson vocabulary_json = take_from_model(sorted, "vocab");
  const SortedJson merges_json = take_from_model(sorted, "merges");
  // What is left is small.
  const Json json = parse_json(sorted.dump(), "the tokenizer");
  const JsonFields tokenizer(json, "the tokenizer");
  const JsonFields model(tokenizer.at("model"), "the tokenizer's model");

  TokenizerDescription description;
  read_model_options(model, description);
  // Truncation and padding are left over from the last batch before the file was saved; transformers resets them too.
  refuse_unknown_keys(json, "the tokenizer",
                      {"version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer", "model",
                       "post_processor", "decoder"});
  refuse_unknown_keys(tokenizer.at("model"), "the tokenizer's model",
                      {"type", "vocab", "merges", "unk_token", "fuse_unk", "ignore_merges", "byte_fallback", "dropout",
                       "continuing_subword_prefix", "end_of_word_suffix"});

  const Vocabulary vocabulary = read_vocabulary(vocabulary_json, description.pieces);
  description.merges = read_merges(merges_json, vocabulary);
  const auto is_byte = [](const auto& piece) { return piece.ordinary && piece.bytes.size() == 1; };
  if (model.find("unk_token") != nullptr && std::ranges::count_if(description.pieces, is_byte) < 256) {
    description.unknown = token_of(vocabulary, model.string("unk_token"), "unk_token");
  }
  if (const Json* added_tokens = tokenizer.find("added_tokens")) {
    if (!added_tokens->is_array()) tokenizer.reject("added_tokens", "an array");
    for (const Json& added : *added_tokens) {
      read_added_token(JsonFields(added, "the tokenizer's added token"), vocabulary, description);
    }
  }
  read_pipeline(json, description);
  return write_tokenizer_image(description);
}

}  // namespace nopal::text
