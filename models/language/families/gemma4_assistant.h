// The graph of Gemma 4's assistant: a few small layers that guess the next token from the model's last token and final
// state. They attend over the model's own KV cache, and keep none.
#pragma once

#include "models/language/families/gemma.h"

namespace nopal::language {

constexpr const char* kAssistantComponent = "assistant";
constexpr const char* kAssistantType = "gemma4_assistant";

struct AssistantShape {
  explicit AssistantShape(const Json& config);

  std::shared_ptr<const Gemma> text;
  std::uint32_t target_width;
  // The vocabulary is in clusters, of which a guess scores only the best few. Both are 0 if it scores every token.
  std::uint32_t clusters = 0;
  std::uint32_t scored_clusters = 0;
};

// The model that it drafts for.
struct AssistantTarget {
  const kit::Graph& graph;
  cact::TensorLookup lookup;
};

// A step has one token, at the position of the target's last cached one. That of its rotary angles is one later.
struct AssistantNetwork {
  // Without a target, the graph serves only to list its tensors.
  AssistantNetwork(const AssistantShape& shape, const cact::TensorLookup& lookup, const AssistantTarget* target);

  // An input of the cosines and sines of these frequencies.
  struct Angles {
    kit::Tensor table;
    const std::vector<float>* frequencies;
  };

  cact::Builder graph;
  kit::Tensor token;
  kit::Tensor state;  // the target's final state, or the `next_state` of the guess before
  std::vector<Angles> angles;
  std::vector<std::uint32_t> target_caches;  // for each state, the id of the one that it stands for

  kit::Tensor next_state;
  kit::Tensor logits;            // of the scored clusters, in order
  kit::Tensor routes = nullptr;  // not 0 for those clusters
};

}  // namespace nopal::language
