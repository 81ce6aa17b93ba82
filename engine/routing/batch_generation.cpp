#include "engine/routing/batch_generation.h"

#include <algorithm>
#include <deque>

#include "models/language/generation/step_buffers.h"
#include "text/chat/encoder.h"
#include "text/sampling/sampler.h"
#include "text/tokenizer/text_stream.h"

namespace nopal::engine {
namespace {

std::uint64_t sequence_bytes(const language::Model& model) {
  constexpr std::uint32_t kTypicalTokens = 192;
  return host::SequenceState::bytes_at(model.graph().ops(), model.program().limits(), kTypicalTokens);
}

// As many as an eighth of the memory budget holds.
std::uint32_t sequences_in_batch(const language::Model& model) {
  constexpr std::uint64_t kMost = 16;
  const std::uint64_t budget = model.memory().budget();
  return budget == 0 ? kMost : std::clamp<std::uint64_t>(budget / 8 / (sequence_bytes(model) + 1), 1, kMost);
}

// A place in the batch. Its cache keeps the start that one prompt shares with the next.
struct Slot {
  host::SequenceState state;
  std::vector<text::Token> tokens;           // the prompt, and the answer so far
  std::size_t index = 0;                     // of the prompt
  std::optional<router::Evidence> evidence;  // nothing while the slot is free
  std::optional<text::Sampler> sampler;
};

class Batch {
 public:
  Batch(const language::Model& model, std::span<const BatchPrompt> prompts, router::Evidence no_evidence)
      : model_(model),
        prompts_(prompts),
        no_evidence_(std::move(no_evidence)),
        attempts_(prompts.size()),
        program_(model.compile_tapped_batch(sequences_in_batch(model))),
        executor_(program_),
        inputs_(program_),
        outputs_(program_),
        odds_(model.vocabulary()) {
    while (slots_.size() < std::min<std::size_t>(program_.limits().sequences, prompts.size()))
      slots_.push_back({{model.graph(), program_.limits()}});
  }

  std::size_t answered() const { return answered_; }
  std::vector<Attempt> attempts() && { return std::move(attempts_); }

  void step() {
    std::vector<text::Token> input;
    std::vector<host::Step> steps;
    std::vector<std::pair<Slot*, std::size_t>> picking;  // with the row of its last token
    for (Slot& slot : slots_) {
      if (!slot.evidence && started_ < prompts_.size()) start(slot);
      const std::span unread = std::span(slot.tokens).subspan(slot.state.position());
      const std::uint32_t count = std::min(unread.size(), language::kStepTokens - input.size());
      if (!slot.evidence || count == 0) continue;
      input.insert(input.end(), unread.begin(), unread.begin() + count);
      steps.push_back({&slot.state, count, count == unread.size()});
      if (count == unread.size()) picking.emplace_back(&slot, input.size() - 1);
    }
    inputs_.set(input);
    executor_.run(host::Phase::kPrefill, steps, inputs_.buffers(), outputs_.buffers());
    for (std::size_t i = 0; i < picking.size(); ++i) pick(*picking[i].first, outputs_.logits(i), picking[i].second);
  }

 private:
  void start(Slot& slot) {
    slot.index = started_++;
    const std::span<const text::Token> prompt = prompts_[slot.index].tokens;
    const std::size_t shared =
        std::ranges::mismatch(slot.tokens, prompt.first(prompt.size() - 1)).in1 - slot.tokens.begin();
    slot.state.rewind(std::min<std::size_t>(shared, slot.state.position()));
    slot.state.shrink_to_fit();
    slot.tokens.assign(prompt.begin(), prompt.end());
    slot.evidence = no_evidence_;
    slot.sampler.emplace(text::SamplingOptions{.temperature = prompts_[slot.index].temperature, .seed = slot.index},
                         model_.vocabulary());
  }

  void pick(Slot& slot, std::span<float> logits, std::size_t token_row) {
    odds_.read(logits);
    const text::Token token = slot.sampler->pick(logits, slot.tokens);
    slot.evidence->add(token, odds_.of(token), outputs_.hidden(token_row));
    slot.tokens.push_back(token);
    const std::span answer = std::span(slot.tokens).subspan(prompts_[slot.index].tokens.size());
    if (!model_.file().is_end_token(token) && answer.size() < prompts_[slot.index].max_tokens &&
        slot.tokens.size() < model_.context())
      return;
    const router::Evidence& evidence = *slot.evidence;
    attempts_[slot.index] = {{evidence.doubt(), {evidence.states().begin(), evidence.states().end()}},
                             spell(answer),
                             evidence.mean_log_probability(),
                             evidence.longest_repeat()};
    slot.evidence.reset();
    ++answered_;
  }

  std::string spell(std::span<const text::Token> answer) const {
    const text::Tokenizer& tokenizer = model_.file().tokenizer();
    text::TextStream stream;
    std::string text;
    for (const text::Token token : answer) {
      if (!model_.file().is_end_token(token) && !tokenizer.is_special(token))
        text += stream.push(tokenizer.piece(token));
    }
    return text += stream.finish();
  }

  const language::Model& model_;
  std::span<const BatchPrompt> prompts_;
  router::Evidence no_evidence_;
  std::vector<Attempt> attempts_;
  host::Program program_;
  host::Executor executor_;
  language::Inputs inputs_;
  language::Outputs outputs_;
  router::Odds odds_;
  std::deque<Slot> slots_;
  std::size_t started_ = 0;
  std::size_t answered_ = 0;
};

}  // namespace

std::vector<text::Token> encode_without_reasoning(const language::ModelFile& file, chat::Messages messages) {
  return chat::encode_chat(file.tokenizer(), file.renderer(), messages, {.variables = {{"enable_thinking", false}}})
      .tokens;
}

std::uint64_t batch_bytes(const language::Model& model) {
  // The examples' states, and the fit's copy of them.
  constexpr std::uint64_t kStatesKept = 2 * 2 * 500;
  return 2 * model.program().working_bytes() + sequences_in_batch(model) * sequence_bytes(model) +
         kStatesKept * model.hidden_width() * sizeof(float);
}

std::vector<Attempt> answer_all(const language::Model& model, std::span<const BatchPrompt> prompts, std::size_t window,
                                std::size_t doubt_window, Reporter& reporter) {
  Batch batch(model, prompts, {window, doubt_window, model.hidden_width()});
  for (; batch.answered() < prompts.size(); batch.step()) {
    reporter.progress("calibrating the confidence", static_cast<double>(batch.answered()),
                      static_cast<double>(prompts.size()));
  }
  return std::move(batch).attempts();
}

}  // namespace nopal::engine
