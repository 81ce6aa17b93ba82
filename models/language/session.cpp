#include "models/language/session.h"

#include <algorithm>
#include <array>
#include <optional>

#include "models/language/drafter.h"
#include "models/text/text_stream.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::language {
namespace {

// One request's answer as it grows. All that it will need is allocated at the start.
class Answer {
 public:
  Answer(const Model& model, Tokens prompt, const GenerationOptions& options, const TextSink& sink)
      : file_(model.file()),
        sink_(sink),
        watcher_(options.watcher),
        sampler_(options.sampling, model.vocabulary()),
        stream_(options.stop_strings),
        room_(std::min(options.max_tokens, model.context() - prompt.size())) {
    history_.reserve(prompt.size() + room_);
    history_.assign(prompt.begin(), prompt.end());
  }

  // The prompt and the answer so far.
  Tokens history() const { return history_; }
  std::size_t room() const { return room_; }
  std::optional<FinishReason> finish_reason() const { return finish_reason_; }

  Token extend(Sequence& sequence, std::size_t row) {
    if (watcher_ != nullptr) watcher_->before_pick(sequence, row);
    const Token token = sampler_.pick(sequence.logits(row), history_);
    history_.push_back(token);
    --room_;

    const bool wanted =
        (watcher_ == nullptr || watcher_->after_pick(token)) && show(stream_.push(visible_piece(token)));
    if (!wanted) {
      finish_reason_ = FinishReason::kCancelled;
    } else if (is_end(token) || stream_.stopped() || room_ == 0) {
      show(stream_.finish());
      finish_reason_ = is_end(token) || stream_.stopped() ? FinishReason::kStop : FinishReason::kLength;
    }
    return token;
  }

  // What was streamed, spelled again: a string that grew with it would allocate.
  std::string text(std::size_t prompt_size) const {
    text::TextStream stream;
    std::string text;
    for (const Token token : history().subspan(prompt_size)) text += stream.push(visible_piece(token));
    text += stream.finish();
    return text.substr(0, bytes_shown_);
  }

 private:
  bool is_end(Token token) const { return std::ranges::count(file_.end_tokens(), token) > 0; }

  std::string_view visible_piece(Token token) const {
    return is_end(token) || file_.tokenizer().is_special(token) ? "" : file_.tokenizer().piece(token);
  }

  bool show(std::string_view text) {
    bytes_shown_ += text.size();
    return sink_(text);
  }

  const ModelFile& file_;
  const TextSink& sink_;
  Watcher* watcher_;
  text::Sampler sampler_;
  text::TextStream stream_;
  std::size_t room_;
  std::vector<Token> history_;
  std::size_t bytes_shown_ = 0;
  std::optional<FinishReason> finish_reason_;
};

// False if it was cancelled.
bool read_prompt(Sequence& sequence, Tokens prompt, Reporter& reporter) {
  try {
    sequence.prefill(prompt.subspan(sequence.size()), reporter);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
    return false;
  }
}

// Each step reads the newest token and a draft of those after it. Every token is still picked from its own logits, in
// order, so a draft decides only how many of the step's rows turn out to be of use.
void decode(Sequence& sequence, Answer& answer, bool drafting, Completion& completion) {
  Drafter drafter;
  std::array<Token, 1 + kLongestDraft> step{};
  while (!answer.finish_reason()) {
    step[0] = answer.history().back();
    const std::span draft = std::span(step).subspan(1, std::min<std::size_t>(kLongestDraft, answer.room() - 1));
    const std::size_t drafted = drafting ? drafter.propose(answer.history(), draft) : 0;
    sequence.step(host::Phase::kDecode, Tokens(step).first(1 + drafted), 1 + drafted);

    std::size_t accepted = 0;
    for (;; ++accepted) {
      const Token token = answer.extend(sequence, accepted);
      if (answer.finish_reason() || accepted == drafted || token != draft[accepted]) break;
    }
    sequence.rewind(answer.history().size() - 1);
    drafter.record(drafted, accepted);
    completion.drafted_tokens += drafted;
    completion.accepted_tokens += accepted;
  }
}

}  // namespace

Completion Session::generate(Tokens prompt, const GenerationOptions& options, const TextSink& sink,
                             Reporter& reporter) {
  const Model& model = sequence_.model();
  if (prompt.empty()) fail(ErrorKind::kInvalidArgument, "the prompt is empty; give the model some text");
  if (prompt.size() >= model.context()) {
    fail(ErrorKind::kTooLong, "the prompt has {} tokens, and the context holds {}, the answer included; shorten it",
         prompt.size(), model.context());
  }
  model.require_known(prompt);
  Answer answer(model, prompt, options, sink);
  Completion completion;
  sequence_.executor().forget_backends();

  // The last token is read even if it is cached, for its logits.
  sequence_.rewind_to_prefix_of(prompt.first(prompt.size() - 1));
  completion.cached_tokens = sequence_.size();
  const Stopwatch prefill_time;
  const bool has_prompt = read_prompt(sequence_, prompt, reporter);
  completion.prefill_tokens = sequence_.size() - completion.cached_tokens;
  completion.prefill_seconds = prefill_time.seconds();

  if (has_prompt) {
    const bool drafting = options.draft && model.can_draft();
    const Stopwatch decode_time;
    answer.extend(sequence_, 0);
    decode(sequence_, answer, drafting, completion);
    completion.decode_seconds = decode_time.seconds();
    completion.decode_tokens = answer.history().size() - prompt.size();
    completion.finish_reason = *answer.finish_reason();
    completion.text = answer.text(prompt.size());
  }
  completion.backends = sequence_.executor().backends_used();
  return completion;
}

void Session::trim(bool drop_cache) {
  if (drop_cache) sequence_.clear();
  sequence_.trim();
  sequence_.model().file().reader().release_pages();
}

}  // namespace nopal::language
