#include "models/language/sequence.h"

#include <algorithm>

namespace nopal::language {

Outputs::Outputs(const host::Program& program) : tensors_(program.outputs()) {
  for (const kit::Tensor tensor : tensors_) {
    buffers_.push_back(memory_.emplace_back(Mapping::allocate(kit::max_bytes(tensor, program.limits()))).data());
  }
  for (const kit::Tensor tap : tensors_.subspan(1)) hidden_.resize(hidden_.size() + tap->width);
}

std::span<float> Outputs::logits(std::size_t first_row, std::size_t rows) {
  const std::size_t width = tensors_[0]->width;
  return {static_cast<float*>(buffers_[0]) + first_row * width, rows * width};
}

std::span<const float> Outputs::hidden(std::size_t token) {
  float* end = hidden_.data();
  for (std::size_t i = 1; i < tensors_.size(); ++i) {
    end = std::copy_n(static_cast<const float*>(buffers_[i]) + token * tensors_[i]->width, tensors_[i]->width, end);
  }
  return hidden_;
}

void Outputs::release() const {
  for (const Mapping& mapping : memory_) mapping.release();
}

Sequence::Sequence(const Model& model, const host::Program& program)
    : model_(model), executor_(program), state_(model.graph(), program.limits()), outputs_(program) {
  tokens_.reserve(model.context());
}

void Sequence::step(host::Phase phase, Tokens tokens, std::size_t wanted) {
  const host::Step step{&state_, static_cast<std::uint32_t>(tokens.size()), static_cast<std::uint32_t>(wanted)};
  const void* const input = tokens.data();
  executor_.run(phase, {&step, 1}, {&input, 1}, outputs_.buffers());
  first_wanted_ = tokens.size() - wanted;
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

void Sequence::rewind(std::size_t size) { tokens_.resize(state_.rewind(static_cast<std::uint32_t>(size))); }

void Sequence::rewind_to_prefix_of(Tokens tokens) {
  rewind(std::ranges::mismatch(tokens_, tokens).in1 - tokens_.begin());
}

void Sequence::trim() {
  executor_.trim();
  outputs_.release();
}

void Sequence::clear() {
  state_.clear();
  tokens_.clear();
}

}  // namespace nopal::language
