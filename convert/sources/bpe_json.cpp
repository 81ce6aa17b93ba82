#include "convert/sources/bpe_json.h"

#include <unordered_set>

#include "convert/sources/derived_merges.h"
#include "convert/sources/input.h"
#include "support/json.h"

namespace nopal::source {
namespace {

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|)"
    R"(\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
    R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr Pipeline kPipelines[] = {
    {.name = "gpt-2"},
    {.name = "smollm", .splits_digits = true},
    {.name = "llama-bpe", .pattern = kLlama3Pattern, .ignores_merges = true, .adds_bos = true},
    {.name = "llama3", .pattern = kLlama3Pattern, .ignores_merges = true, .adds_bos = true},
    {.name = "llama-v3", .pattern = kLlama3Pattern, .ignores_merges = true, .adds_bos = true},
    {.name = "lfm2", .pattern = kLlama3Pattern, .ignores_merges = true, .adds_bos = true},
    {.name = "smaug-bpe", .pattern = kLlama3Pattern, .ignores_merges = true},  // also SmolLM3's
    {.name = "qwen2", .pattern = kQwen2Pattern, .composes = true},
    {.name = "qwen35", .pattern = kQwen35Pattern, .composes = true},
    {.name = "tekken", .pattern = kTekkenPattern, .ignores_merges = true, .adds_bos = true},
    {.name = "gpt-4o", .pattern = kGpt4oPattern},  // Phi-4-mini's
};

std::string json_string(const BpeVocabulary& vocabulary, std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(ErrorKind::kBadFile, "{} is corrupt: {} in its vocabulary is not UTF-8", vocabulary.what, quote(text));
  }
}

void append_item(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ",").append(item); }

std::string byte_level(bool splits, bool adds_space = false) {
  return fmt::format(R"({{"type":"ByteLevel","add_prefix_space":{},"trim_offsets":true,"use_regex":{}}})", adds_space,
                     splits);
}

bool uses_metaspace(SpacePrefix prefix) {
  return prefix == SpacePrefix::kUnlessPresent || prefix == SpacePrefix::kAtStart;
}

std::string normalizer(const Pipeline& pipeline, SpacePrefix prefix) {
  if (!pipeline.marks_spaces) return pipeline.composes ? R"({"type":"NFC"})" : "null";
  if (uses_metaspace(prefix)) return "null";
  std::string steps;
  if (prefix == SpacePrefix::kAlways) append_item(steps, R"({"type":"Prepend","prepend":"\u2581"})");
  append_item(steps, R"({"type":"Replace","pattern":{"String":" "},"content":"\u2581"})");
  return fmt::format(R"({{"type":"Sequence","normalizers":[{}]}})", steps);
}

std::string decoder(const Pipeline& pipeline) {
  if (!pipeline.marks_spaces) return byte_level(true);
  return R"({"type":"Sequence","decoders":[{"type":"Replace","pattern":{"String":"\u2581"},"content":" "},)"
         R"({"type":"ByteFallback"},{"type":"Fuse"}]})";
}

std::string pre_tokenizer(const Pipeline& pipeline, SpacePrefix prefix) {
  if (pipeline.marks_spaces && uses_metaspace(prefix)) {
    return fmt::format(R"({{"type":"Metaspace","replacement":"\u2581","prepend_scheme":"{}","split":false}})",
                       prefix == SpacePrefix::kAtStart ? "first" : "always");
  }
  if (pipeline.marks_spaces) return "null";
  std::string steps;
  if (pipeline.splits_digits) append_item(steps, R"({"type":"Digits","individual_digits":true})");
  if (!pipeline.pattern.empty()) {
    append_item(steps,
                fmt::format(R"({{"type":"Split","pattern":{{"Regex":{}}},"behavior":"Isolated","invert":false}})",
                            dump_json(pipeline.pattern)));
  }
  append_item(steps, byte_level(pipeline.pattern.empty(), prefix != SpacePrefix::kNone));
  return fmt::format(R"({{"type":"Sequence","pretokenizers":[{}]}})", steps);
}

std::string post_processor(const BpeVocabulary& vocabulary) {
  std::string pieces;
  Json special_tokens;
  const auto add = [&](std::optional<std::int64_t> id) {
    if (!id) return;
    const std::string text(vocabulary.tokens[*id]);
    append_item(pieces, fmt::format(R"({{"SpecialToken":{{"id":{},"type_id":0}}}})", json_string(vocabulary, text)));
    special_tokens[text] = {{"id", text}, {"ids", Json::array({*id})}, {"tokens", Json::array({text})}};
  };
  add(vocabulary.first_token);
  append_item(pieces, R"({"Sequence":{"id":"A","type_id":0}})");
  add(vocabulary.last_token);
  if (special_tokens.is_null()) return "null";
  return fmt::format(R"({{"type":"TemplateProcessing","single":[{0}],)"
                     R"("pair":[{0},{{"Sequence":{{"id":"B","type_id":1}}}}],"special_tokens":{1}}})",
                     pieces, dump_json(special_tokens));
}

std::string added_tokens(const BpeVocabulary& vocabulary) {
  std::string list;
  for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::int64_t type = vocabulary.types[id];
    if (type != kUnknown && type != kControl && type != kUserDefined) continue;
    append_item(list, fmt::format(R"({{"id":{},"content":{},"single_word":false,"lstrip":false,"rstrip":false,)"
                                  R"("normalized":false,"special":{}}})",
                                  id, json_string(vocabulary, vocabulary.tokens[id]), type != kUserDefined));
  }
  return list;
}

std::string merges(const BpeVocabulary& vocabulary) {
  std::string list;
  for (const std::string_view merge : vocabulary.merges) append_item(list, json_string(vocabulary, merge));
  std::vector<ScoredToken> tokens;
  for (std::size_t id = 0; id < vocabulary.scores.size(); ++id) {
    const std::int64_t type = vocabulary.types[id];
    if (type == kNormal || type == kUserDefined) tokens.push_back({vocabulary.tokens[id], vocabulary.scores[id]});
  }
  for (const auto& [left, right] : derive_merges(tokens)) {
    append_item(list, fmt::format("[{},{}]", json_string(vocabulary, left), json_string(vocabulary, right)));
  }
  return list;
}

std::string bpe_model(const BpeVocabulary& vocabulary, const Pipeline& pipeline) {
  // Unused tokens at the end only pad the vocabulary to the size of the embedding.
  std::size_t size = vocabulary.tokens.size();
  while (size > 0 && vocabulary.types[size - 1] == kUnused) --size;

  std::string entries;
  std::unordered_set<std::string_view> seen;
  for (std::size_t id = 0; id < size; ++id) {
    const std::string_view token = vocabulary.tokens[id];
    if (!seen.insert(token).second) {
      fail(ErrorKind::kBadFile, "{} is corrupt: the token {} appears twice", vocabulary.what, quote(token));
    }
    append_item(entries, fmt::format("{}:{}", json_string(vocabulary, token), id));
  }
  return fmt::format(R"({{"type":"BPE","ignore_merges":{},"byte_fallback":{},"vocab":{{{}}},"merges":[{}]}})",
                     pipeline.ignores_merges, pipeline.marks_spaces, entries, merges(vocabulary));
}

}  // namespace

const Pipeline& byte_level_pipeline(std::string_view name, const std::string& what) {
  std::string supported;
  for (const Pipeline& pipeline : kPipelines) {
    if (pipeline.name == name) return pipeline;
    supported.append(supported.empty() ? "" : ", ").append(pipeline.name);
  }
  fail(ErrorKind::kUnsupported, "{} has the pre-tokenizer {}; supported in GGUF files: {}", what, quote(name),
       supported);
}

std::string bpe_tokenizer_json(const Pipeline& pipeline, const BpeVocabulary& vocabulary) {
  return fmt::format(R"({{"version":"1.0","added_tokens":[{}],"normalizer":{},"pre_tokenizer":{},)"
                     R"("post_processor":{},"decoder":{},"model":{}}})",
                     added_tokens(vocabulary), normalizer(pipeline, vocabulary.space_prefix),
                     pre_tokenizer(pipeline, vocabulary.space_prefix), post_processor(vocabulary), decoder(pipeline),
                     bpe_model(vocabulary, pipeline));
}

}  // namespace nopal::source
