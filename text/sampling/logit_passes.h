// The sampler's passes over a whole vocabulary, in portable vector code. Their results are the same on every CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nopal::text {

// The largest value of each block of 128. A pass that is given them skips the blocks that cannot matter, with the same
// result. `index_of_largest` writes them, and `exponentiate` turns them into those of the weights.
using Peaks = std::span<float>;
std::size_t peak_count(std::size_t vocabulary);

// The first of the largest. NaN counts as -inf.
std::size_t index_of_largest(std::span<const float> logits, Peaks peaks = {});

// Sets to -inf every logit whose bit is clear.
void keep_only(std::span<float> logits, std::span<const std::uint64_t> bits);

// The k-th largest, or -inf if fewer than k are above that. `scratch` has room for more than k; twice k is quick.
float kth_largest(std::span<const float> logits, std::size_t k, std::span<float> scratch, Peaks peaks);

// Replaces each logit with its weight, exp((logit - largest) / temperature), or with 0 if it is NaN or below `cutoff`.
void exponentiate(std::span<float> logits, float largest, float temperature, float cutoff, Peaks peaks = {});

// The sum of the weights that are at least `floor`.
double mass_from(std::span<const float> weights, float floor, Peaks peaks = {});

// Where that sum, as it runs, passes `target`, which must be less than the whole of it. `floor` must be above 0.
std::size_t index_at_mass(std::span<const float> weights, float floor, double target, Peaks peaks);

}  // namespace nopal::text
