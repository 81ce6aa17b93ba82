#pragma once

#include "backends/cpu/backend.h"
#include "backends/cpu/plan.h"

namespace nopal::cpu {

class Program {
 public:
  Program(const Backend& backend, const npl_span& span) : backend_(backend), plan_(span, backend.host.thread_count) {}

  std::size_t scratch_bytes() const { return plan_.scratch_bytes; }
  void run(const npl_run& run) const;

 private:
  const Backend& backend_;
  Plan plan_;
};

}  // namespace nopal::cpu
