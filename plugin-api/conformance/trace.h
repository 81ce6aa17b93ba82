// What the runs of a model produced, and the two ways to compare that.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace nopal::conformance {

struct RowId {
  auto operator<=>(const RowId&) const = default;

  std::uint32_t sequence;
  std::uint32_t position;
  std::uint32_t draft;
};

// An output tensor of one step, or what the step wrote to a state.
struct Output {
  std::string name;
  std::vector<RowId> rows;
  std::vector<float> values;
};

struct Range {
  float low = 0;
  float high = 0;
};

using Ranges = std::map<std::uint32_t, Range>;  // by the tensor's id

struct Trace {
  Ranges ranges;
  std::vector<Output> outputs;
  // Within the plugin's runs.
  std::int64_t allocations = 0;
  std::vector<double> step_seconds;
};

// Both traces come from the same schedule. Throws unless every output is within the relative tolerance.
void require_close(const Trace& actual, const Trace& exact, double tolerance);
// Throws unless every row that `actual` has is, bit for bit, in `expected`.
void require_identical(const Trace& actual, const Trace& expected);

}  // namespace nopal::conformance
