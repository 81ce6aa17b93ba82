// Guesses with Gemma 4's assistant, which reads the model's KV cache and final state, and so needs no prompt of its
// own.
#pragma once

#include "models/language/families/gemma4_assistant.h"
#include "models/language/generation/draft_model.h"

namespace nopal::language {

// Placed for one model. Any number of sessions may use it at once.
class Assistant {
 public:
  // The runtime and both files must outlive it. Fails if it was made for another model.
  Assistant(const host::Runtime& runtime, const cact::Reader& reader, const Model& target);

  // The checks that need no backend. Returns its shape.
  static AssistantShape require_fit(const cact::Reader& reader, const ModelFile& target);

  const cact::Reader& reader() const { return reader_; }
  // Of the weights that one guess reads.
  double bytes_per_guess() const;

 private:
  friend class AssistantSource;

  const cact::Reader& reader_;
  const AssistantShape shape_;
  const AssistantNetwork network_;
  std::vector<Token> clustered_tokens_;
  const host::Program program_;
};

class AssistantSource final : public ModelSource {
 public:
  // Both must outlive it.
  AssistantSource(const Assistant& assistant, Sequence& target);

  void start_request(text::SamplingOptions sampling, Tokens prompt) override;
  void begin(Tokens history, const text::Sampler& sampler) override;
  std::optional<Guess> next() override;
  void trim(bool drop_cache) override;

  // For the token after `token`, from the state that the last call or `begin` left. Tokens that were not scored have
  // minus infinity.
  std::span<float> logits_after(Token token);

 private:
  std::span<float> input(kit::Tensor tensor) const;

  const Assistant& assistant_;
  Sequence& target_;
  host::Executor executor_;
  host::SequenceState view_;
  StepBuffers inputs_;
  StepBuffers outputs_;
  std::vector<float> logits_;
  std::optional<Token> last_token_;  // empty if the target's final state is not at hand
};

}  // namespace nopal::language
