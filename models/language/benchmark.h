// Prefill and decode speed, on tokens that mean nothing.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "models/language/generation/sequence.h"

namespace nopal::language {

struct BenchmarkOptions {
  std::size_t prefill = 512;  // tokens; 0 skips that part
  std::size_t decode = 128;
  std::size_t depth = 0;  // tokens in the cache when each part starts
  std::size_t runs = 3;   // after one to warm up
  bool profile = false;
};

struct TimeSpent {
  std::string name;
  double seconds = 0;  // in the mean run
};

struct SpanSpent : TimeSpent {
  double runs = 0;
  double copy_seconds = 0;
  double copied_bytes = 0;
};

struct Measurement {
  std::vector<double> tokens_per_second;  // of each run
  double median = 0;
  std::vector<TimeSpent> by_op;     // by kind, slowest first; all three are empty without a profile
  std::vector<TimeSpent> by_layer;  // in order
  std::vector<SpanSpent> by_span;
};

struct BenchmarkResult {
  std::optional<Measurement> prefill;
  std::optional<Measurement> decode;
};

// The sequence is the caller's, so that the memory that it took can be measured afterwards.
BenchmarkResult benchmark(Sequence& sequence, const BenchmarkOptions& options, Reporter& reporter);

}  // namespace nopal::language
