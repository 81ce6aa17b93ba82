#include "convert/recipes/embedding.h"

#include <algorithm>
#include <cmath>

#include "convert/recipes/embedding_sample.h"
#include "convert/recipes/language_arrangement.h"
#include "convert/recipes/sentence_transformers.h"
#include "convert/recipes/tokenizer_import.h"
#include "models/embedding/reranker.h"
#include "models/embedding/runner.h"
#include "support/json.h"

namespace nopal::embedding {
namespace {

// A model that was saved with a head for training has its body under one of these.
constexpr std::string_view kBodies[] = {"bert.", "distilbert.", "mpnet.", "roberta."};
// Training heads and buffers, which are dropped. A model with a classifier is a cross-encoder, or else is refused.
constexpr std::string_view kUnused[] = {
    "pooler.", "cls.", "lm_head.", "vocab_", "embeddings.position_ids", "embeddings.token_type_ids"};
constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    {"LayerNorm.gamma", "LayerNorm.weight"},
    {"LayerNorm.beta", "LayerNorm.bias"},
    // DistilBERT
    {"transformer.layer.", "encoder.layer."},
    {".q_lin.", ".self.query."},
    {".k_lin.", ".self.key."},
    {".v_lin.", ".self.value."},
    {".out_lin.", ".output.dense."},
    {".sa_layer_norm.", ".attention.output.LayerNorm."},
    {".ffn.lin1.", ".intermediate.dense."},
    {".ffn.lin2.", ".output.dense."},
    {".output_layer_norm.", ".output.LayerNorm."},
    // MPNet
    {".attn.q.", ".self.query."},
    {".attn.k.", ".self.key."},
    {".attn.v.", ".self.value."},
    {".attn.o.", ".output.dense."},
    {".attention.LayerNorm.", ".attention.output.LayerNorm."},
};

std::string name_in_bert(std::string name) {
  for (const std::string_view body : kBodies) {
    if (name.starts_with(body)) name.erase(0, body.size());
  }
  for (const auto& [theirs, ours] : kSpellings) {
    if (const std::size_t at = name.find(theirs); at != std::string::npos) name.replace(at, theirs.size(), ours);
  }
  return name;
}

// MPNet has half of its buckets for each direction: 8 for the nearest distances, and 8 that widen up to kFarthest.
constexpr int kBuckets = 32;

int bucket_of(int distance) {
  const int size = std::abs(distance);
  const int bucket = size < 8 ? size : std::min(15, static_cast<int>(std::log2(size * size)) + 2);
  return bucket + (distance > 0 ? kBuckets / 2 : 0);
}

std::vector<float> by_distance(const std::vector<float>& by_bucket, std::size_t heads) {
  constexpr int kReach = kFarthest;
  std::vector<float> biases;
  for (std::size_t head = 0; head < heads; ++head) {
    for (int distance = -kReach; distance <= kReach; ++distance) {
      biases.push_back(by_bucket[bucket_of(distance) * heads + head]);
    }
  }
  return biases;
}

class Recipe : public convert::EncoderRecipe {
 public:
  explicit Recipe(const Json& config) : shape_(config) {
    component = kComponent;
    default_bits = 8;  // at 6, MiniLM's vectors of some texts have a cosine below 0.99 with the source's
  }

  void arrange(source::DerivedSource& source) const override {
    for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
      const std::string name = name_in_bert(tensor.name);
      source.rename(tensor.name, name);
      if (std::ranges::any_of(kUnused, [&](std::string_view start) { return name.starts_with(start); })) {
        source.drop(name);
      } else if (name.starts_with(kRelativeBias)) {
        source.define(name, {1, shape_.heads * (2 * kFarthest + 1)}, [&source, stored = tensor.name, this] {
          return by_distance(source.original(stored, {kBuckets, shape_.heads}), shape_.heads);
        });
      }
    }
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    std::vector<cact::Builder> all;
    all.push_back(Network(shape_, lookup, NPL_F16, component).graph);
    return all;
  }

  bool keeps_half_precision(const std::string& name) const override {
    return name.ends_with("position_embeddings.weight") || name.ends_with("token_type_embeddings.weight") ||
           name.ends_with("relative_attention_bias.weight");
  }

  Json describe(const source::DerivedSource& source, cact::Writer& writer) const override {
    Json settings = read_sentence_transformers(source, shape_, writer);
    static_cast<void>(Usage({settings, "the model's sentence-transformers files"}, shape_));
    settings["config"] = source.config();
    writer.add_blob(component + "/tokenizer", convert::import_tokenizer(source, shape_.vocabulary));
    return settings;
  }

  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& /*reporter*/) const override {
    const Model model(runtime, file);
    return {
        {model.head().width(), Runner(model).embed(sample_texts(input, text_encoding), model.usage().plain_prompt)}};
  }

 protected:
  Shape shape_;
};

class DecoderRecipe : public Recipe {
 public:
  using Recipe::Recipe;

  void arrange(source::DerivedSource& source) const override {
    source.drop("lm_head.weight");
    for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
      if (tensor.name.find("_Dense/") != std::string::npos) {
        source.drop(tensor.name);  // `describe` writes it
      } else if (!tensor.name.starts_with("model.")) {
        source.rename(tensor.name, "model." + tensor.name);
      }
    }
    convert::arrange_language(source, *shape_.decoder);
  }

  // The mean of a causal model's rows would convert without complaint, and embed badly.
  Json describe(const source::DerivedSource& source, cact::Writer& writer) const override {
    if (source.side_file("modules.json").is_null())
      fail(ErrorKind::kNotFound, "the model has no modules.json, which says how it pools; download that too");
    return Recipe::describe(source, writer);
  }
};

// The classifier is two dense layers over the first token's row, which is a head that an embedding model may have too.
class CrossEncoderRecipe : public Recipe {
 public:
  explicit CrossEncoderRecipe(const Json& config) : Recipe(config) {
    component = kRerankingComponent;
    const JsonFields fields(config, "the model's configuration", ErrorKind::kUnsupported);
    const Json* labels = fields.find("id2label");
    if ((labels != nullptr ? std::ssize(*labels) : fields.integer("num_labels", 1, INT32_MAX, 2)) != 1) {
      fail(ErrorKind::kUnsupported, "a classifier with several labels is not supported; a reranking model has one");
    }
    if (shape_.token_types == 0) fields.reject("model_type", "bert or a kind of roberta, in a reranking model");
  }

  void arrange(source::DerivedSource& source) const override {
    Recipe::arrange(source);
    for (const char* part : {".weight", ".bias"}) {
      for (const std::string& module : head_modules()) source.drop(module + part);
    }
  }

  Json describe(const source::DerivedSource& source, cact::Writer& writer) const override {
    Json settings = Recipe::describe(source, writer);
    settings.update({{"pooling", "cls"}, {"normalize", false}, {"dense", {"tanh", "identity"}}});
    for (std::size_t layer = 0; const std::string& module : head_modules()) {
      const std::int64_t width = layer == 0 ? shape_.width : 1;
      writer.add(cact::OwnedTensor(dense_tensor_name(component, layer, "weight"), width,
                                   source.original(module + ".weight", {width, shape_.width})));
      writer.add(cact::OwnedTensor(dense_tensor_name(component, layer++, "bias"), 1,
                                   source.original(module + ".bias", {width})));
    }
    writer.require_version(2);
    return settings;
  }

  // All the scores are one row, since a row of one value has no useful cosine.
  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& reporter) const override {
    const Reranker model(runtime, file);
    const std::vector<std::string> texts = sample_texts(input, text_encoding);
    return {{texts.size(), model.score(texts[texts.size() > 1 ? 1 : 0], texts, reporter).logits}};
  }

 private:
  std::array<std::string, 2> head_modules() const {
    if (shape_.is_roberta) return {"classifier.dense", "classifier.out_proj"};
    return {"bert.pooler.dense", "classifier"};
  }
};

}  // namespace

std::unique_ptr<convert::EncoderRecipe> read_recipe(const Json& config) {
  const JsonFields fields(config, "the model's configuration");
  if (!is_bert(fields.string("model_type"))) return std::make_unique<DecoderRecipe>(config);
  for (const std::string& name : fields.strings("architectures")) {
    if (name.ends_with("ForSequenceClassification")) return std::make_unique<CrossEncoderRecipe>(config);
  }
  return std::make_unique<Recipe>(config);
}

}  // namespace nopal::embedding
