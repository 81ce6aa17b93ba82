#include "models/language/generation/sequence.h"

#include <algorithm>

#include "models/language/generation/saved_sequence.h"
#include "support/checksum.h"
#include "support/error.h"

namespace nopal::language {
namespace {

Token mark_of(const Insertion& insertion, std::uint64_t row) {
  return -1 - static_cast<Token>(checksum(std::as_bytes(std::span(&row, 1)), insertion.digest) >> 33);
}

}  // namespace

std::vector<Token> marks_of(Tokens tokens, Insertions insertions) {
  std::vector<Token> marks(tokens.begin(), tokens.end());
  for (const Insertion& insertion : insertions) {
    for (std::size_t row = 0; row < insertion.rows; ++row) marks.at(insertion.position + row) = mark_of(insertion, row);
  }
  return marks;
}

Sequence::Sequence(const Model& model, const host::Program& program)
    : model_(model),
      program_(program),
      executor_(program),
      state_(model.graph(), program.limits(), &model.memory()),
      inputs_(program),
      outputs_(program) {
  marks_.reserve(model.context());
}

void Sequence::step(host::Phase phase, Tokens tokens, std::size_t wanted) {
  if (tokens.size() > kStepTokens) fail(ErrorKind::kInvalidArgument, "a step reads at most {} tokens", kStepTokens);
  inputs_.set(tokens);
  run(phase, tokens, wanted);
}

void Sequence::prefill(Tokens tokens, Reporter& reporter, Insertions insertions) {
  if (!insertions.empty() && !model_.file().family().takes_insertions) {
    fail(ErrorKind::kUnsupported, "this model reads only text");
  }
  const std::size_t width = model_.file().family().width;
  std::span<const float> inserted;  // of the first of `insertions`, once it is computed
  for (std::size_t done = 0; done < tokens.size();) {
    reporter.progress("reading the prompt", static_cast<double>(done), static_cast<double>(tokens.size()));
    const std::size_t left = tokens.size() - done;
    const std::size_t most = slot_ != nullptr ? slot_->prefill_step(left) : kStepTokens;
    const Tokens part = tokens.subspan(done, std::min(most, left));
    const std::size_t start = size(), end = start + part.size();
    std::array<Token, kStepTokens> marks{};
    std::ranges::copy(part, marks.begin());
    inputs_.set(part);
    for (; !insertions.empty() && insertions[0].position < end; insertions = insertions.subspan(1), inserted = {}) {
      const Insertion& insertion = insertions[0];
      const std::size_t first = std::max(start, insertion.position), last = insertion.position + insertion.rows;
      if (last <= first) continue;
      if (inserted.empty()) inserted = insertion.compute();
      if (inserted.size() != insertion.rows * width) fail(ErrorKind::kBadFile, "inserted rows do not fit the model");
      const std::size_t skipped = first - insertion.position, count = std::min(last, end) - first;
      inputs_.insert(first - start, inserted.subspan(skipped * width, count * width));
      for (std::size_t i = 0; i < count; ++i) marks[first - start + i] = mark_of(insertion, skipped + i);
      if (last > end) break;
    }
    done += part.size();
    run(host::Phase::kPrefill, Tokens(marks).first(part.size()), done == tokens.size() ? 1 : 0);
  }
}

void Sequence::run(host::Phase phase, Tokens marks, std::size_t wanted) {
  const std::lock_guard lock(state_lock_);
  const host::Step step{&state_, static_cast<std::uint32_t>(marks.size()), static_cast<std::uint32_t>(wanted)};
  if (slot_ != nullptr) {
    slot_->run({executor_, phase, step, inputs_.buffers(), outputs_.buffers()});
  } else {
    executor_.run(phase, {&step, 1}, inputs_.buffers(), outputs_.buffers());
  }
  first_wanted_ = marks.size() - wanted;
  marks_.insert(marks_.end(), marks.begin(), marks.end());
  wanted_end_ = size_ = marks_.size();
  wanted_begin_ = wanted_end_ - wanted;
}

std::span<const float> Sequence::final_state() const {
  if (size() <= wanted_begin_ || size() > wanted_end_) return {};
  return outputs_.final_state(size() - 1 - wanted_begin_);
}

void Sequence::set_marks(Tokens marks) {
  marks_.assign(marks.begin(), marks.end());
  wanted_end_ = 0;
  size_ = marks_.size();
}

void Sequence::rewind(std::size_t size) {
  const std::lock_guard lock(state_lock_);
  marks_.resize(size_ = state_.rewind(static_cast<std::uint32_t>(size)));
}

void Sequence::rewind_to_prefix_of(Tokens marks) { rewind(std::ranges::mismatch(marks_, marks).in1 - marks_.begin()); }

void Sequence::share_prefix(Sequence& other, Tokens marks) {
  // The prefix cache lets one sequence at a time do this, so the two locks cannot deadlock.
  const std::lock_guard theirs(other.state_lock_), own(state_lock_);
  const auto common = static_cast<std::uint32_t>(std::ranges::mismatch(marks, other.marks_).in1 - marks.begin());
  if (other.state_.reachable(common) <= size()) return;
  state_.fork(other.state_, common);
  set_marks(marks.first(state_.position()));
}

std::uint64_t Sequence::bytes_to_reserve(std::size_t end) {
  const std::lock_guard lock(state_lock_);
  return state_.bytes_to_reserve(end) + (working_memory_.bytes() == 0 ? program_.working_bytes() : 0) +
         state_.bounded_bytes() - bounded_state_.bytes();
}

void Sequence::reserve(std::size_t end) {
  const std::lock_guard lock(state_lock_);
  state_.reserve(end);
  working_memory_ = {model_.memory(), program_.working_bytes()};
  bounded_state_ = {model_.memory(), state_.bounded_bytes()};
}

std::uint64_t Sequence::reserved_bytes() {
  const std::lock_guard lock(state_lock_);
  return state_.page_bytes() + working_memory_.bytes() + bounded_state_.bytes();
}

void Sequence::shrink_to_fit() {
  const std::lock_guard lock(state_lock_);
  state_.shrink_to_fit();
}

void Sequence::save(const Path& path) {
  const std::lock_guard lock(state_lock_);
  save_sequence(path, model_, marks_, state_);
}

void Sequence::restore(const Path& path, Reporter& reporter) {
  SavedSequence saved = load_sequence(path, model_);
  if (saved.state) {
    const std::lock_guard lock(state_lock_);
    state_ = std::move(*saved.state);
    return set_marks(saved.marks);
  }
  // Inserted rows cannot be computed again from their digests. The next request brings them.
  saved.marks.erase(std::ranges::find_if(saved.marks, [](Token mark) { return mark < 0; }), saved.marks.end());
  model_.require_known(saved.marks);
  rewind_to_prefix_of(saved.marks);
  prefill(Tokens(saved.marks).subspan(size()), reporter);
}

void Sequence::trim() {
  executor_.trim();
  inputs_.release();
  outputs_.release();
  working_memory_ = {};
}

void Sequence::clear() {
  const std::lock_guard lock(state_lock_);
  state_.clear();
  set_marks({});
  bounded_state_ = {};
}

}  // namespace nopal::language
