#include "convert/sources/gguf_tokenizer.h"

#include <algorithm>
#include <set>

#include "convert/sources/bpe_json.h"
#include "convert/sources/gguf_file.h"
#include "convert/sources/input.h"
#include "convert/sources/vocabulary_files.h"
#include "support/json.h"

namespace nopal::source {
namespace {

// Files often name only one of a model's end tokens, so these are known by their text, as they are to llama.cpp.
constexpr std::string_view kEndTokens[] = {"<|endoftext|>",
                                           "<|end_of_text|>",
                                           "<|end|>",
                                           "<|eom_id|>",
                                           "<|eot_id|>",
                                           "<|eot|>",
                                           "<|im_end|>",
                                           "<end_of_turn>",
                                           "<end_of_utterance>",
                                           "<turn|>",
                                           "<eos>",
                                           "<|tool_response>",
                                           "<EOT>",
                                           "_<EOT>",
                                           "[EOT]",
                                           "[EOS]",
                                           "<｜end▁of▁sentence｜>",
                                           "<|fim_pad|>",
                                           "<|repo_name|>",
                                           "<|file_sep|>"};

constexpr std::string_view kModel = "tokenizer.ggml.model", kSpacePrefix = "tokenizer.ggml.add_space_prefix";

struct GgufVocabulary : BpeVocabulary {
  explicit GgufVocabulary(const GgufFile& from) : file(from) {
    constexpr const char* kTypes = "tokenizer.ggml.token_type";
    what = file.path();
    tokens = file.strings("tokenizer.ggml.tokens");
    types = file.has(kTypes) ? file.integers(kTypes) : std::vector<std::int64_t>(tokens.size(), kNormal);
    if (types.size() != tokens.size()) {
      fail(ErrorKind::kBadFile, "{} has {} tokens but {} token types", file.path(), tokens.size(), types.size());
    }
    retype_markers();
  }

  // Some Gemma 3 files call their turn markers normal, which no merge can make.
  void retype_markers() {
    constexpr std::size_t kMaxTemplateBytes = 1 << 16;  // bounds the search
    const std::string_view chat_template = file.string("tokenizer.chat_template", "").substr(0, kMaxTemplateBytes);
    std::set<std::string_view> suffixes;
    for (std::size_t i = 0; i < chat_template.size(); ++i) {
      if (chat_template[i] == '<') suffixes.insert(chat_template.substr(i));
    }
    const auto is_in_template = [&](std::string_view marker) {
      const auto found = suffixes.lower_bound(marker);
      return found != suffixes.end() && found->starts_with(marker);
    };
    for (std::size_t id = 0; id < tokens.size(); ++id) {
      const std::string_view token = tokens[id];
      if (types[id] != kNormal || token.size() < 5) continue;
      if (token == "<start_of_turn>" || std::ranges::count(kEndTokens, token) > 0) {
        types[id] = kControl;
      } else if (token.starts_with('<') && token.ends_with('>') && is_in_template(token)) {
        types[id] = kUserDefined;
      }
    }
  }

  std::optional<std::int64_t> find(std::string_view role) const {
    const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
    if (!file.has(key)) return {};
    // Some writers say "none" with -1, signed or not.
    const std::int64_t id = file.integer(key, -1, UINT32_MAX);
    if (id == -1 || id == UINT32_MAX) return {};
    return file.integer(key, 0, std::ssize(tokens) - 1);
  }

  // The token of this role, if it goes around a plain text.
  std::optional<std::int64_t> added(std::string_view role, bool by_default) const {
    const auto id = find(role);
    const std::string key = fmt::format("tokenizer.ggml.add_{}_token", role);
    // Early Gemma 4 files say that it takes no BOS, and the model is lost without one.
    const bool is_needed = by_default && file.string(kModel) == "gemma4";
    if (!is_needed && !file.boolean(key, by_default && id.has_value())) return {};
    if (!id) fail(ErrorKind::kBadFile, "{} sets \"{}\" but has no such token", file.path(), key);
    return id;
  }

  const GgufFile& file;
};

const Pipeline& find_pipeline(const GgufFile& file) {
  const auto refuse_if_set = [&](std::string_view key) {
    if (file.boolean(key, false))
      fail(ErrorKind::kUnsupported, "{} sets \"{}\", which is not supported", file.path(), key);
  };
  refuse_if_set("tokenizer.ggml.remove_extra_whitespaces");
  const std::string_view model = file.string(kModel);
  if (model == "llama" || model == "gemma4") return kSentencePiece;
  if (model != "gpt2") {
    fail(ErrorKind::kUnsupported, "{} has the tokenizer {}; supported in GGUF files: gpt2, llama, gemma4", file.path(),
         quote(model));
  }
  refuse_if_set(kSpacePrefix);
  return byte_level_pipeline(file.string("tokenizer.ggml.pre", "default"), file.path());
}

// The file marks the pieces that start a word, where BERT marks those that continue one.
std::string gguf_word_pieces(const GgufFile& file) {
  constexpr std::string_view kWordStart = "▁";
  const GgufVocabulary vocabulary(file);
  std::vector<std::string> pieces;
  for (std::size_t id = 0; const std::string_view token : vocabulary.tokens) {
    const bool is_whole = vocabulary.types[id++] == kControl;
    pieces.push_back(is_whole                        ? std::string(token)
                     : token.starts_with(kWordStart) ? std::string(token.substr(kWordStart.size()))
                                                     : "##" + std::string(token));
  }
  // Older files do not say, and llama.cpp takes them for uncased.
  const bool lowers = file.boolean("tokenizer.ggml.normalizer.lowercase", true);
  const Json options = {{"do_lower_case", lowers},
                        {"strip_accents", file.boolean("tokenizer.ggml.normalizer.strip_accents", lowers)}};
  Json special = gguf_special_tokens(file);
  if (special.contains("bos_token")) special["cls_token"] = Json(special["bos_token"]);
  return word_pieces_json(std::vector<std::string_view>(pieces.begin(), pieces.end()), file.path(),
                          {JsonFields(options, file.path()), JsonFields(special, file.path()), "bert"});
}

}  // namespace

void check_gguf_tokenizer(const GgufFile& file, bool is_bert) {
  if (!is_bert) {
    find_pipeline(file);
  } else if (file.string(kModel) != "bert") {
    fail(ErrorKind::kUnsupported, "{} is a BERT model with the tokenizer {}; convert it from its safetensors instead",
         file.path(), quote(file.string(kModel)));
  }
}

std::string gguf_tokenizer_json(const GgufFile& file) {
  if (file.string(kModel) == "bert") return gguf_word_pieces(file);
  const Pipeline& pipeline = find_pipeline(file);
  GgufVocabulary vocabulary(file);
  const bool has_scores = file.string(kModel) == "llama";
  if (has_scores) {
    vocabulary.scores = file.floats("tokenizer.ggml.scores");
    if (vocabulary.scores.size() != vocabulary.tokens.size()) {
      fail(ErrorKind::kBadFile, "{} has {} tokens but {} scores", file.path(), vocabulary.tokens.size(),
           vocabulary.scores.size());
    }
  } else {
    vocabulary.merges = file.strings("tokenizer.ggml.merges");
  }
  if (file.boolean(kSpacePrefix, has_scores)) vocabulary.space_prefix = SpacePrefix::kAlways;
  vocabulary.first_token = vocabulary.added("bos", pipeline.adds_bos);
  vocabulary.last_token = vocabulary.added("eos", false);
  return bpe_tokenizer_json(pipeline, vocabulary);
}

Json gguf_special_tokens(const GgufFile& file) {
  constexpr std::pair<const char*, const char*> kRoles[] = {
      {"bos", "bos_token"},     {"eos", "eos_token"},   {"unknown", "unk_token"},
      {"padding", "pad_token"}, {"mask", "mask_token"}, {"seperator", "sep_token"},  // so spelt in the format
  };
  const GgufVocabulary vocabulary(file);
  Json tokens = Json::object();
  for (const auto& [role, name] : kRoles) {
    if (const auto id = vocabulary.find(role)) tokens[name] = vocabulary.tokens[*id];
  }
  return tokens;
}

Json gguf_token_ids(const GgufFile& file) {
  const GgufVocabulary vocabulary(file);
  std::set<std::int64_t> ends;
  for (const char* role : {"eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"}) {
    if (const auto id = vocabulary.find(role)) ends.insert(*id);
  }
  for (std::int64_t id = 0; id < std::ssize(vocabulary.tokens); ++id) {
    const bool is_added = vocabulary.types[id] == kControl || vocabulary.types[id] == kUserDefined;
    if (is_added && std::ranges::count(kEndTokens, vocabulary.tokens[id]) > 0) ends.insert(id);
    // To Gemma and Qwen this is an HTML tag.
    if (vocabulary.types[id] == kControl && vocabulary.tokens[id] == "</s>") ends.insert(id);
  }
  Json ids;
  if (const auto id = vocabulary.find("bos")) ids["bos_token_id"] = *id;
  ids["eos_token_id"] = ends;
  return ids;
}

std::vector<std::int64_t> gguf_suppressed_tokens(const GgufFile& file) {
  constexpr const char* kKey = "tokenizer.ggml.suppress_tokens";
  if (file.has(kKey)) return file.integers(kKey);
  if (file.string(kModel) != "gemma4") return {};
  // Its first files are older than the key.
  const std::vector<std::string_view> tokens = file.strings("tokenizer.ggml.tokens");
  std::vector<std::int64_t> ids;
  for (std::int64_t id = 0; id < std::ssize(tokens); ++id) {
    if (tokens[id] == "<image|>" || tokens[id] == "<audio|>") ids.push_back(id);
  }
  return ids;
}

}  // namespace nopal::source
