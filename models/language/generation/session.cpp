#include "models/language/generation/session.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "support/error.h"
#include "support/stopwatch.h"
#include "text/sampling/repetition.h"
#include "text/tokenizer/text_stream.h"

namespace nopal::language {
namespace {

// One request's answer as it grows. All that it will need is allocated at the start.
class Answer {
 public:
  Answer(const Model& model, Tokens prompt, const GenerationOptions& options, const TextSink& sink)
      : file_(model.file()),
        sink_(sink),
        observer_(options.observer),
        constraint_(options.constraint),
        markers_(options.markers),
        first_token_bias_(options.first_token_bias),
        sampler_(options.sampling, model.vocabulary(), prompt.size()),
        room_(std::min(options.max_tokens, model.context() - prompt.size())) {
    history_.reserve(prompt.size() + room_);
    history_.assign(prompt.begin(), prompt.end());
    if (options.stop_repetition && room_ > text::RepetitionDetector::kMinTokens) {
      repetition_.emplace(file_.tokenizer().decode(prompt));
    }
  }

  // The prompt and the answer so far.
  Tokens history() const { return history_; }
  const text::Sampler& sampler() const { return sampler_; }
  std::size_t room() const { return room_; }
  std::optional<FinishReason> finish_reason() const { return finish_reason_; }
  std::size_t forced_tokens() const { return forced_tokens_; }

  // Picks a token, which it returns, and adds those that it forces.
  Token extend(Sequence& sequence, std::size_t row) {
    if (observer_ != nullptr) observer_->before_pick(sequence, row);
    const std::span<float> logits = sequence.logits(row);
    for (const auto& [token, bias] : std::exchange(first_token_bias_, {})) logits[token] += bias;
    const Token token =
        constraint_ != nullptr ? sampler_.pick(logits, history_, *constraint_) : sampler_.pick(logits, history_);
    append(token, observer_ == nullptr || observer_->after_pick(token));
    add_forced();
    return token;
  }

  void add_forced() {
    if (constraint_ == nullptr || finish_reason_) return;
    for (const Token token : constraint_->forced()) {
      ++forced_tokens_;
      if (observer_ != nullptr) observer_->after_forcing(token);
      append(token, true);
      if (finish_reason_) break;
    }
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
  void append(Token token, bool is_wanted) {
    history_.push_back(token);
    --room_;
    if (constraint_ != nullptr) constraint_->accept(token);

    const bool has_ended = file_.is_end_token(token) || (constraint_ != nullptr && constraint_->is_finished());
    if (!is_wanted || !show(stream_.push(visible_piece(token)))) {
      finish_reason_ = FinishReason::kCancelled;
    } else if (has_ended || room_ == 0 || ends_a_loop(token)) {
      show(stream_.finish());
      finish_reason_ = has_ended ? FinishReason::kStop : room_ == 0 ? FinishReason::kLength : FinishReason::kRepetition;
    }
  }

  bool ends_a_loop(Token token) {
    if (!repetition_) return false;
    repetition_->add(file_.tokenizer().piece(token));
    return repetition_->is_looping(constraint_ != nullptr ? constraint_->tokens_without_progress() : SIZE_MAX);
  }

  std::string_view visible_piece(Token token) const {
    const bool is_hidden = file_.tokenizer().is_special(token) && std::ranges::count(markers_, token) == 0;
    return file_.is_end_token(token) || is_hidden ? "" : file_.tokenizer().piece(token);
  }

  bool show(std::string_view text) {
    bytes_shown_ += text.size();
    return sink_(text);
  }

  const ModelFile& file_;
  const TextSink& sink_;
  TokenObserver* observer_;
  text::Constraint* constraint_;
  Tokens markers_;
  std::span<const text::LogitBias> first_token_bias_;
  text::Sampler sampler_;
  text::TextStream stream_;
  std::optional<text::RepetitionDetector> repetition_;
  std::size_t room_;
  std::vector<Token> history_;
  std::size_t bytes_shown_ = 0;
  std::size_t forced_tokens_ = 0;
  std::optional<FinishReason> finish_reason_;
};

// A sequence's place among those that share their steps, for one request.
class BatchMembership {
 public:
  BatchMembership(Batcher& batcher, Sequence& sequence) : slot_(batcher), sequence_(sequence) { sequence.join(&slot_); }
  ~BatchMembership() { sequence_.join(nullptr); }

  bool is_batched() const { return slot_.is_batched(); }

 private:
  Batcher::Slot slot_;
  Sequence& sequence_;
};

// With a memory budget, an answer is given room for this many tokens at a time.
constexpr std::size_t kTokensPerReservation = 256;

// Each step reads the newest token, those that it forced, and a draft of what follows. Every token is still picked from
// its own logits, in order, so a draft decides only how many of the step's rows turn out to be of use. Speculative
// decoding is off in a batch, which is already bound by compute.
void decode(Sequence& sequence, const BatchMembership& membership, Answer& answer, std::size_t longest_step,
            Drafter* drafter, const std::function<void()>& before_step, Completion& completion) {
  Reporter silent;
  std::array<Token, 1 + kMaxDraftLength> step{};
  while (!answer.finish_reason()) {
    before_step();
    const std::size_t known = answer.history().size();
    const Tokens unread = answer.history().subspan(sequence.size());
    std::span<Token> draft;
    const bool drafts = drafter != nullptr && unread.size() <= longest_step && !membership.is_batched();
    double seconds = 0;
    if (unread.size() > longest_step) {
      sequence.prefill(unread, silent);
    } else {
      std::ranges::copy(unread, step.begin());
      draft = std::span(step).subspan(unread.size(), std::min(step.size() - unread.size(), answer.room() - 1));
      draft = draft.first(drafts ? drafter->propose(answer.history(), answer.sampler(), draft) : 0);
      const Stopwatch time;
      sequence.step(host::Phase::kDecode, Tokens(step).first(unread.size() + draft.size()), 1 + draft.size());
      seconds = time.seconds();
    }

    std::size_t accepted = 0;
    for (;; ++accepted) {
      const Token token = answer.extend(sequence, accepted);
      const bool forced_more = answer.history().size() > known + accepted + 1;
      if (answer.finish_reason() || forced_more || accepted == draft.size() || token != draft[accepted]) break;
    }
    sequence.rewind(known + accepted);
    if (drafts) drafter->record(unread.size() + draft.size(), seconds, answer.history().subspan(known));
    completion.drafted_tokens += draft.size();
    completion.accepted_tokens += accepted;
  }
}

}  // namespace

Session::Session(const Model& model, DraftHelper draft_helper)
    : batcher_(model.batcher()),
      sequence_(model, batcher_.program()),
      drafter_(sequence_, draft_helper),
      prefix_(model.prefixes(), sequence_),
      holder_(
          model.memory(),
          [this](bool drop_cache) {
            if (const std::unique_lock lock(in_use_, std::try_to_lock); lock) release(drop_cache);
          },
          [this] {
            const std::unique_lock lock(in_use_, std::try_to_lock);
            return lock ? sequence_.reserved_bytes() + drafter_.reserved_bytes() : 0;
          }) {}

void Session::reserve(std::size_t end, const GenerationOptions& options) {
  if (!options.admit) return;
  const host::Memory::Charge room = options.admit(sequence_.bytes_to_reserve(end), sequence_.reserved_bytes());
  // Without a budget, pages are better taken as they are needed.
  sequence_.reserve(sequence_.model().memory().budget() > 0 ? end : 0);
}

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
  const std::lock_guard lock(in_use_);
  holder_.touch();
  const std::unique_ptr<Session, void (*)(Session*)> at_end(this, [](Session* self) {
    self->prefix_.end_prompt();
    self->sequence_.shrink_to_fit();
  });
  sequence_.executor().begin_request();
  // The last token is read even if it is cached, for its logits.
  const std::vector<Token> marks = marks_of(prompt, options.insertions);
  const Tokens reusable = Tokens(marks).first(prompt.size() - 1);
  sequence_.rewind_to_prefix_of(reusable);
  sequence_.shrink_to_fit();
  std::size_t reserved = 0;
  const std::function<void()> make_room = [&] {
    const std::size_t size = answer.history().size();
    if (size + std::min<std::size_t>(answer.room(), kMaxDraftLength) <= reserved) return;
    reserve(reserved = size + std::min(answer.room(), kTokensPerReservation), options);
  };
  std::optional<BatchMembership> membership;
  completion.cached_tokens = sequence_.size();
  Stopwatch time;
  try {
    prefix_.begin_prompt(reusable, reporter);
    completion.cached_tokens = sequence_.size();
    make_room();
    membership.emplace(batcher_, sequence_);
    time = {};
    sequence_.prefill(prompt.subspan(sequence_.size()), reporter, options.insertions);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
    membership.reset();
  }
  prefix_.end_prompt();
  completion.prefill_tokens = sequence_.size() - completion.cached_tokens;
  completion.prefill_seconds = time.seconds();
  if (membership) {
    // A backend that cannot verify drafts was placed to decode one token at a time.
    const bool can_draft = model.can_draft();
    time = {};
    Drafter* drafter = options.draft && can_draft ? &drafter_ : nullptr;
    if (drafter != nullptr) drafter->start_request(options.sampling, prompt);
    answer.add_forced();
    if (answer.forced_tokens() == 0) answer.extend(sequence_, 0);
    try {
      decode(sequence_, *membership, answer, can_draft ? 1 + kMaxDraftLength : 1, drafter, make_room, completion);
    } catch (const Error& error) {
      // An answer that is cancelled while it waits for memory keeps its text, as any cancelled answer does.
      if (error.kind() != ErrorKind::kCancelled) throw;
    }
    completion.decode_seconds = time.seconds();
    completion.decode_tokens = answer.history().size() - prompt.size();
    completion.forced_tokens = answer.forced_tokens();
    completion.finish_reason = answer.finish_reason().value_or(FinishReason::kCancelled);
    completion.text = answer.text(prompt.size());
  }
  completion.backends = sequence_.executor().backends_used();
  completion.setbacks = sequence_.executor().setbacks();
  return completion;
}

void Session::release(bool drop_cache) {
  if (drop_cache) sequence_.clear();
  sequence_.trim();
  drafter_.trim(drop_cache);
}

void Session::trim(bool drop_cache) {
  const std::lock_guard lock(in_use_);
  release(drop_cache);
  batcher_.trim();
  sequence_.model().file().reader().release_pages();
}

void Session::save(const Path& path) {
  const std::lock_guard lock(in_use_);
  sequence_.save(path);
}

void Session::restore(const Path& path, Reporter& reporter) {
  const std::lock_guard lock(in_use_);
  sequence_.restore(path, reporter);
}

}  // namespace nopal::language
