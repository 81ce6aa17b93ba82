// Which backend runs each op, and why.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "host/placement/offers.h"

namespace nopal::host {

struct LayerChoice {
  std::string layer;
  const Backend* backend;
  std::string reason;
  std::vector<std::pair<const Backend*, double>> measured_seconds;  // on each backend that it was measured on
};

// Consecutive ops that one backend compiles together.
struct SpanChoice {
  const Backend* backend;
  std::size_t begin;
  std::size_t end;
  std::uint32_t phases = NPL_PHASE_PREFILL | NPL_PHASE_DECODE;
};

// A span ends where the backend changes, and before each op in `cuts`.
std::vector<SpanChoice> spans_of(std::span<const Backend* const> backend_of_op, std::span<const std::size_t> cuts = {});

struct Placement {
  std::vector<LayerChoice> layers;
  std::vector<const Backend*> backend_of_op;  // differs from the layer's where that declined the op
  std::vector<std::uint32_t> half_states;     // the int8 states that must become half precision
  std::uint64_t accelerator_bytes = 0;        // that the plugins of accelerators hold for it
  std::vector<SpanChoice> spans;
  std::map<const Backend*, std::uint64_t> memory_taken;  // by this phase, and not shared with the other
  // A step with fewer tokens than this is quicker without that accelerator.
  std::map<const Backend*, std::uint32_t> min_tokens;
  std::vector<std::string> warnings;  // about pins that could not be kept
};

// The phases are planned one after the other, and share each backend's memory.
ByPhase<Placement> place(const Workload& workload, Offers layers);

// Warns, with the reason, if a matmul runs on a last-resort backend that was not asked for.
void warn_if_slow(const Runtime& runtime, std::span<const kit::Op> ops, const Placement& placement);

}  // namespace nopal::host
