#include "models/text/tokenizer_pipeline.h"

#include "models/text/pattern_dialect.h"
#include "support/json.h"

namespace nopal::text {
namespace {

// What a ByteLevel pre-tokenizer splits on, since GPT-2.
constexpr std::string_view kByteLevelPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct Stage {
  std::string_view role;
  std::string type;
  JsonFields fields;

  [[noreturn]] void refuse(std::string_view detail = "") const {
    fail(ErrorKind::kUnsupported, "the tokenizer's {} {}{} is not supported", role, dump_json(type), detail);
  }
};

const Json& array_at(const JsonFields& fields, std::string_view key) {
  if (!fields.at(key).is_array()) fields.reject(key, "an array");
  return fields.at(key);
}

void flatten(const Json& json, std::string_view role, std::string_view list_key, std::vector<Stage>& stages) {
  const JsonFields fields(json, fmt::format("the tokenizer's {}", role));
  if (fields.string("type") != "Sequence") return stages.push_back({role, fields.string("type"), fields});
  for (const Json& member : array_at(fields, list_key)) flatten(member, role, list_key, stages);
}

// A role holds nothing, one stage, or a Sequence that lists them under `list_key`.
std::vector<Stage> stages_of(const JsonFields& tokenizer, std::string_view role, std::string_view list_key) {
  std::vector<Stage> stages;
  if (const Json* json = tokenizer.find(role)) flatten(*json, role, list_key, stages);
  return stages;
}

TokenizerDescription::Step read_split(const Stage& stage) {
  const JsonFields pattern(stage.fields.at("pattern"), "the tokenizer's Split pattern");
  const std::string source = pattern.find("String") != nullptr ? literal_pattern(pattern.string("String"))
                                                               : translate_oniguruma(pattern.string("Regex"));
  const std::string behavior = stage.fields.string("behavior");
  if (behavior == "Isolated") return {format::kKeepBoth, source};
  if (behavior != "Removed") stage.refuse(" with behavior " + dump_json(behavior));
  return {stage.fields.boolean("invert", false) ? format::kKeepMatches : format::kKeepGaps, source};
}

void read_pre_tokenizers(const std::vector<Stage>& stages, std::vector<TokenizerDescription::Step>& steps) {
  bool byte_level = false;
  for (const Stage& stage : stages) {
    // It would see the letters that stand for bytes, and we never make those.
    if (byte_level) stage.refuse(" after ByteLevel");
    if (stage.type == "Split") {
      steps.push_back(read_split(stage));
    } else if (stage.type == "Digits") {
      steps.push_back({format::kKeepBoth, stage.fields.boolean("individual_digits") ? "\\p{N}" : "\\p{N}+"});
    } else if (stage.type == "ByteLevel") {
      byte_level = true;
      if (stage.fields.boolean("add_prefix_space")) steps.push_back({format::kPrefixSpace});
      if (stage.fields.boolean("use_regex", true)) {
        steps.push_back({format::kKeepBoth, translate_oniguruma(kByteLevelPattern)});
      }
    } else {
      stage.refuse();
    }
  }
  if (!byte_level) fail(ErrorKind::kUnsupported, "a BPE tokenizer without a ByteLevel pre_tokenizer is not supported");
}

void read_template(const Stage& stage, TokenizerDescription& description) {
  if (!description.prefix.empty() || !description.suffix.empty()) stage.refuse(" after another");
  const std::string what = "the tokenizer's post_processor";
  const JsonFields special_tokens(stage.fields.at("special_tokens"), what);
  int texts = 0;
  for (const Json& json : array_at(stage.fields, "single")) {
    const JsonFields item(json, what);
    if (item.find("Sequence") != nullptr) {
      ++texts;
      continue;
    }
    const JsonFields special(special_tokens.at(JsonFields(item.at("SpecialToken"), what).string("id")), what);
    for (const Json& id : array_at(special, "ids")) {
      if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= description.pieces.size()) {
        special.reject("ids", "tokens of the vocabulary");
      }
      (texts == 0 ? description.prefix : description.suffix).push_back(id.get<Token>());
    }
  }
  if (texts != 1) stage.refuse(fmt::format(" with the text {} times", texts));
}

}  // namespace

void read_pipeline(const Json& tokenizer, TokenizerDescription& description) {
  const JsonFields fields(tokenizer, "the tokenizer");
  for (const Stage& stage : stages_of(fields, "normalizer", "normalizers")) {
    if (stage.type != "NFC") stage.refuse();
    description.flags |= format::kNfc;
  }
  read_pre_tokenizers(stages_of(fields, "pre_tokenizer", "pretokenizers"), description.steps);
  for (const Stage& stage : stages_of(fields, "post_processor", "processors")) {
    if (stage.type == "TemplateProcessing") {
      read_template(stage, description);
    } else if (stage.type != "ByteLevel") {  // which changes only offsets
      stage.refuse();
    }
  }
  for (const Stage& stage : stages_of(fields, "decoder", "decoders")) {
    if (stage.type != "ByteLevel") stage.refuse();
  }
}

}  // namespace nopal::text
