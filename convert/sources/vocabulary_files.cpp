#include "convert/sources/vocabulary_files.h"

#include <algorithm>

#include "convert/sources/input.h"
#include "convert/sources/sentencepiece.h"
#include "support/json.h"
#include "support/strings.h"
#include "support/utf8.h"

namespace nopal::source {
namespace {

// Json looks keys up one by one, which would make a vocabulary quadratic.
using SortedJson = nlohmann::json;

std::vector<std::string_view> lines_of(std::string_view text, const Path& path) {
  if (text::find_invalid_utf8(text)) fail(ErrorKind::kBadFile, "{} is not UTF-8", path.string());
  if (std::ranges::count(text, '\n') > std::ptrdiff_t{1} << 21)
    fail(ErrorKind::kBadFile, "{} has too many lines", path.string());
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(trim_end(take_line(text), "\r"));
  return lines;
}

std::int64_t id_of(std::span<const std::string_view> tokens, const std::string& token, const std::string& what) {
  const auto found = std::ranges::find(tokens, token);
  if (found == tokens.end()) fail(ErrorKind::kBadFile, "{} lacks the special token {}", what, quote(token));
  return found - tokens.begin();
}

void choose_brackets(const VocabularySettings& settings, bool adds_bos, bool adds_eos, BpeVocabulary& vocabulary) {
  if (settings.options.boolean("add_bos_token", false) || adds_bos) {
    vocabulary.first_token =
        id_of(vocabulary.tokens, settings.special_tokens.string("bos_token", "<s>"), vocabulary.what);
  }
  if (settings.options.boolean("add_eos_token", false) || adds_eos) {
    vocabulary.last_token =
        id_of(vocabulary.tokens, settings.special_tokens.string("eos_token", "</s>"), vocabulary.what);
  }
}

}  // namespace

std::string convert_sentencepiece(const Path& folder, const VocabularySettings& settings) {
  const Path path = folder / "tokenizer.model";
  const std::string bytes = read_text(path);
  BpeVocabulary vocabulary = read_sentencepiece(bytes, path.string());
  const bool adds_space = settings.options.boolean("add_prefix_space", vocabulary.space_prefix != SpacePrefix::kNone);
  vocabulary.space_prefix = !adds_space                                 ? SpacePrefix::kNone
                            : settings.options.boolean("legacy", false) ? SpacePrefix::kUnlessPresent
                                                                        : SpacePrefix::kAtStart;
  choose_brackets(settings, settings.options.boolean("add_bos_token", true), false, vocabulary);
  return bpe_tokenizer_json(kSentencePiece, vocabulary);
}

std::string convert_vocab_and_merges(const Path& folder, const VocabularySettings& settings) {
  const bool is_qwen = settings.kind.starts_with("qwen"), is_roberta = settings.kind.starts_with("roberta");
  if (!is_qwen && !is_roberta && !settings.kind.starts_with("gpt2")) {
    fail(ErrorKind::kUnsupported, "{} has no tokenizer.json, and it is not known how {} splits a text for vocab.json",
         folder.string(), quote(settings.kind));
  }
  BpeVocabulary vocabulary{.what = (folder / "vocab.json").string()};
  const std::string text = read_text(folder / "vocab.json"), merges = read_text(folder / "merges.txt");
  const SortedJson ids =
      count_json_values(text) > kMaxJsonValues ? SortedJson() : SortedJson::parse(text, nullptr, false);
  if (!ids.is_object()) fail(ErrorKind::kBadFile, "{} must be a JSON object of tokens and ids", vocabulary.what);
  vocabulary.tokens.resize(ids.size());
  vocabulary.types.assign(ids.size(), kNormal);
  for (const auto& [token, id] : ids.get_ref<const SortedJson::object_t&>()) {
    if (!id.is_number_unsigned() || id >= ids.size() || !vocabulary.tokens[id.get<std::size_t>()].empty()) {
      fail(ErrorKind::kBadFile, "{} must number its tokens from 0 without gaps, but see {}", vocabulary.what,
           quote(token));
    }
    vocabulary.tokens[id.get<std::size_t>()] = token;
  }
  vocabulary.merges = lines_of(merges, folder / "merges.txt");
  std::erase_if(vocabulary.merges, [](std::string_view line) { return line.empty() || line.starts_with("#version"); });
  if (settings.options.boolean("add_prefix_space", false)) vocabulary.space_prefix = SpacePrefix::kUnlessPresent;
  choose_brackets(settings, is_roberta, is_roberta, vocabulary);
  return bpe_tokenizer_json(byte_level_pipeline(is_qwen ? "qwen2" : "gpt-2", vocabulary.what), vocabulary);
}

std::string convert_word_pieces(const Path& folder, const VocabularySettings& settings) {
  const Path path = folder / "vocab.txt";
  const std::string text = read_text(path);
  return word_pieces_json(lines_of(text, path), path.string(), settings);
}

std::string word_pieces_json(std::span<const std::string_view> tokens, const std::string& what,
                             const VocabularySettings& settings) {
  SortedJson ids = SortedJson::object();
  for (std::size_t id = 0; id < tokens.size(); ++id) ids[std::string(tokens[id])] = id;

  const bool is_mpnet = settings.kind.starts_with("mpnet");
  SortedJson added = SortedJson::array();
  const auto special = [&](const char* role, const char* usual) {
    const std::string token = settings.special_tokens.string(role, usual);
    const std::int64_t id = id_of(tokens, token, what);
    added.push_back({{"id", id}, {"content", token}, {"special", true}});
    return SortedJson::array({token, id});
  };
  const bool lowers = settings.options.boolean("do_lower_case", true);
  SortedJson json;
  json["normalizer"] = {{"type", "BertNormalizer"},
                        {"clean_text", true},
                        {"handle_chinese_chars", settings.options.boolean("tokenize_chinese_chars", true)},
                        {"strip_accents", settings.options.boolean("strip_accents", lowers)},
                        {"lowercase", lowers}};
  json["pre_tokenizer"]["type"] = "BertPreTokenizer";
  json["post_processor"] = {{"type", "BertProcessing"},
                            {"cls", special("cls_token", is_mpnet ? "<s>" : "[CLS]")},
                            {"sep", special("sep_token", is_mpnet ? "</s>" : "[SEP]")}};
  json["model"] = {{"type", "WordPiece"},
                   {"unk_token", special("unk_token", "[UNK]")[0]},
                   {"continuing_subword_prefix", "##"},
                   {"max_input_chars_per_word", 100},
                   {"vocab", std::move(ids)}};
  json["added_tokens"] = std::move(added);
  return json.dump(-1, ' ', false, SortedJson::error_handler_t::replace);
}

}  // namespace nopal::source
