#include "models/language/sequence.h"

#include <algorithm>

namespace nopal::language {

Sequence::Sequence(const Model& model, const host::Program& program)
    : model_(model),
      executor_(program),
      state_(model.graph(), program.limits()),
      logits_(Mapping::allocate(kit::max_bytes(program.outputs()[0], program.limits()))) {
  tokens_.reserve(model.context());
}

void Sequence::step(host::Phase phase, Tokens tokens, std::size_t wanted) {
  const host::Step step{&state_, static_cast<std::uint32_t>(tokens.size()), static_cast<std::uint32_t>(wanted)};
  const void* const input = tokens.data();
  void* const output = logits_.data();
  executor_.run(phase, {&step, 1}, {&input, 1}, {&output, 1});
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
}

void Sequence::prefill(Tokens tokens, Reporter& reporter) {
  for (std::size_t done = 0; done < tokens.size();) {
    reporter.progress("reading the prompt", static_cast<double>(done), static_cast<double>(tokens.size()));
    const Tokens part = tokens.subspan(done, std::min<std::size_t>(kStepTokens, tokens.size() - done));
    done += part.size();
    step(host::Phase::kPrefill, part, done == tokens.size() ? 1 : 0);
  }
}

std::span<float> Sequence::logits(std::size_t first_row, std::size_t rows) {
  const std::size_t width = model_.vocabulary();
  return {reinterpret_cast<float*>(logits_.data()) + first_row * width, rows * width};
}

void Sequence::rewind(std::size_t size) { tokens_.resize(state_.rewind(static_cast<std::uint32_t>(size))); }

void Sequence::rewind_to_prefix_of(Tokens tokens) {
  rewind(std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin());
}

void Sequence::trim() {
  executor_.trim();
  logits_.release();
}

void Sequence::clear() {
  state_.clear();
  tokens_.clear();
}

}  // namespace nopal::language
