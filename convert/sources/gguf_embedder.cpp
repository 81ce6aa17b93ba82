#include "convert/sources/gguf_embedder.h"

#include "convert/sources/gguf_architectures.h"
#include "convert/sources/gguf_options.h"
#include "support/json.h"

namespace nopal::source {

void read_bert_options(GgufOptions& options, const TensorStore& store, Json& config) {
  config["hidden_size"] = options.size("embedding_length");
  config["num_hidden_layers"] = options.size("block_count");
  config["num_attention_heads"] = options.size("attention.head_count");
  config["intermediate_size"] = options.size("feed_forward_length");
  config["max_position_embeddings"] = options.size("context_length");
  config["layer_norm_eps"] = options.number("attention.layer_norm_epsilon");
  config["hidden_act"] = options.string("hidden_activation", "gelu");
  config["vocab_size"] = options.size("vocab_size", store.info("token_embd.weight").rows());
  config["type_vocab_size"] = store.info("token_types.weight").rows();
  if (options.boolean("attention.causal", false)) options.refuse("attention.causal", "true");
}

void read_gemma_embedding_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_gemma3_options(options, store, config);
  config["use_bidirectional_attention"] = true;
  for (const char* size : {"dense_2_feat_in", "dense_2_feat_out", "dense_3_feat_in", "dense_3_feat_out"})
    options.ignore(size);  // the tensors have them too
}

// As in llama.cpp, the vectors are normalized, and a Dense module has neither a bias nor an activation.
Json sentence_transformers_files(GgufOptions& options, const TensorStore& store) {
  constexpr const char* kPoolings[] = {"mean", "mean", "cls", "lasttoken"};
  const std::int64_t pooling = options.count("pooling_type");
  if (pooling >= std::ssize(kPoolings)) options.refuse("pooling_type", fmt::to_string(pooling));
  Json files, modules = Json::array();
  files["1_Pooling/config.json"]["pooling_mode"] = kPoolings[pooling];
  for (const int number : {2, 3}) {
    const std::string tensor = fmt::format("dense_{}.weight", number), folder = fmt::format("{}_Dense", number);
    if (!store.contains(tensor)) continue;
    modules.push_back({{"type", ".Dense"}, {"path", folder}});
    files[folder + "/config.json"] = {
        {"out_features", store.info(tensor).rows()}, {"bias", false}, {"activation_function", ".Identity"}};
  }
  modules.push_back({{"type", ".Normalize"}});
  files["modules.json"] = std::move(modules);
  return files;
}

}  // namespace nopal::source
