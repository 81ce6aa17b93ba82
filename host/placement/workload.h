#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "host/runtime.h"
#include "plugin-api/kit/ops.h"

namespace nopal::host {

template <class T>
struct ByPhase {
  T prefill;
  T decode;

  T& operator[](Phase phase) { return phase == Phase::kPrefill ? prefill : decode; }
  const T& operator[](Phase phase) const { return phase == Phase::kPrefill ? prefill : decode; }
};

// Why a backend is out of a program's plan.
struct BackendExclusion {
  const Backend* backend;
  std::string reason;  // follows the backend's name
};

// The most that a backend gets, after it has run out of memory with more.
struct MemoryCap {
  const Backend* backend;
  std::uint64_t bytes;
};

// What is to be placed and compiled. It owns nothing.
struct Workload {
  const Runtime& runtime;
  std::span<const kit::Op> ops;
  std::span<const kit::Tensor> outputs;
  const npl_limits& limits;
  std::span<const BackendExclusion> exclusions;
  bool cpu_only = false;
  bool may_change_state = false;  // an int8 state may still become half precision
  std::span<const MemoryCap> caps;
  Storage storage;

  std::uint64_t memory_budget(const Backend& backend) const {
    const auto cap = std::ranges::find(caps, &backend, &MemoryCap::backend);
    return cap != caps.end() ? cap->bytes : backend.memory_budget();
  }
};

}  // namespace nopal::host
