// Qwen4's dense text model: Qwen3.5's blocks, between hyper-connections that read and write several residual streams.
//
// Its attention is sparse: an indexer chooses the positions that a token sees, up to a budget. Within that many
// positions it chooses them all, so the context ends there and the indexer is left out.
#include <algorithm>

#include "models/language/families/configuration.h"
#include "models/language/families/qwen3_5.h"

namespace nopal::language {
namespace {

using kit::Tensor;

class Qwen4 : public DeltaQwen {
 public:
  explicit Qwen4(const JsonFields& config)
      : DeltaQwen(config, "indexed_attention"),
        streams_(config.integer("hc_count", 2, 16, 4)),
        rank_(config.integer("hc_lowrank", 1, 1 << 16, 320)) {
    require_one_of(config, "output_gate_type", {"silu", "sigmoid"});
    if (config.string("output_gate_type", "silu") == "sigmoid") output_gate_ = NPL_SIGMOID;
    context = std::min<std::uint32_t>(context, config.integer("indexer_budget", 2, INT32_MAX, 2048));
  }

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    Decoder decoder(*this, graph, ids, cache_type);
    decoder.stream = for_each_stream(graph, decoder.stream);
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      decoder.begin_layer(layer);
      Connection connection = read(graph, decoder, "attn_hyper_connection", true);
      write(graph, decoder, mix_tokens(graph, decoder, connection.input, layer), connection.gates);
      connection = read(graph, decoder, "mlp_hyper_connection", true);
      write(graph, decoder, decoder.mlp(connection.input, mlp_), connection.gates);
    }
    decoder.begin_head();
    return decoder.logits(read(graph, decoder, "hyper_connection_mixer", false).input);
  }

  Import import_of(std::string_view tensor) const override {
    return tensor.find(".self_attn.indexer.") != std::string_view::npos ? Import::kUnused
                                                                        : DeltaQwen::import_of(tensor);
  }

 private:
  struct Connection {
    Tensor input;
    Tensor gates;  // of the block's output, one for each stream
  };

  Tensor for_each_stream(cact::Builder& graph, Tensor x) const {
    Tensor all = x;
    for (std::uint32_t i = 1; i < streams_; ++i) all = graph.concat(all, x);
    return all;
  }

  // The block's input is a gated mean of the streams.
  Connection read(cact::Builder& graph, Decoder& decoder, const std::string& module, bool will_write) const {
    const std::uint32_t all = streams_ * width;
    const float share = 1 / static_cast<float>(streams_);
    const Tensor normed = graph.affine(graph.rms_norm(decoder.stream, decoder.filled(width, 1), epsilon),
                                       decoder.floats(module + ".hc_norm.weight", 1, all));
    Tensor x = decoder.linear(normed, module + ".input_mix_weight_down", rank_);
    const Tensor gates =
        will_write ? decoder.scale(decoder.linear(normed, module + ".block_inject_weight", streams_), share) : nullptr;
    x = decoder.linear(graph.activation(NPL_SILU, decoder.scale(x, share)), module + ".input_mix_weight_up", all);
    x = graph.activation(NPL_SIGMOID, x, normed);
    Tensor sum = graph.slice(x, 0, width);
    for (std::uint32_t i = 1; i < streams_; ++i) sum = graph.add(sum, graph.slice(x, i * width, width));
    return {decoder.scale(sum, share), gates};
  }

  void write(cact::Builder& graph, Decoder& decoder, Tensor output, Tensor gates) const {
    gates = graph.repeat(decoder.scale(graph.activation(NPL_SIGMOID, decoder.remaining(gates)), 2), width);
    decoder.add(graph.activation(NPL_IDENTITY, gates, for_each_stream(graph, output)));
  }

  std::uint32_t streams_, rank_;
};

}  // namespace

constinit const FamilyType kQwen4{"qwen4_text", make_family<Qwen4>, R"({"head_dim": 256})", "qwen4"};

}  // namespace nopal::language
