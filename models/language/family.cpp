#include "models/language/family.h"

#include "models/language/llama.h"
#include "support/json.h"

namespace nopal::language {
namespace {

struct KnownFamily {
  std::string_view model_type;
  std::unique_ptr<Family> (*read)(const JsonFields& config);
};

constexpr KnownFamily kFamilies[] = {{"llama", read_llama}};

}  // namespace

std::unique_ptr<Family> read_family(const Json& config) {
  const JsonFields fields(config, "the model's configuration");
  const std::string type = fields.string("model_type");
  if (fields.find("quantization_config") != nullptr) {
    fail(ErrorKind::kUnsupported, "the model has a quantization_config; convert the unquantized model instead");
  }
  std::string known;
  for (const KnownFamily& family : kFamilies) {
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.model_type);
    if (family.model_type != type) continue;
    std::unique_ptr<Family> result = family.read(fields);
    result->name = type;
    result->vocabulary = fields.integer("vocab_size", 1, 1 << 24);
    result->context = fields.integer("max_position_embeddings", 1, 1 << 24);
    return result;
  }
  fail(ErrorKind::kUnsupported, "the architecture \"{:.80}\" is not supported; the supported ones are: {}", type,
       known);
}

Network::Network(const Family& family, cact::TensorLookup lookup, std::uint32_t cache_type)
    : graph(std::move(lookup), kComponent) {
  try {
    logits = family.build(graph, graph.input("ids", NPL_I32, 1), cache_type);
  } catch (const kit::ShapeError& error) {
    fail(ErrorKind::kBadFile, "the model's tensors do not fit together: {}", error.what());
  }
}

}  // namespace nopal::language
