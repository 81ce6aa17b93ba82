#pragma once

#include <optional>

#include "backends/cpu/backend.h"
#include "backends/cpu/plan.h"

namespace nopal::cpu {

class Program {
 public:
  Program(const Backend& backend, const npl_span& span);

  std::size_t scratch_bytes() const;
  void run(const npl_run& run) const;

 private:
  const Backend& backend_;
  std::size_t most_shared_tokens_;
  Plan shared_;
  std::optional<Plan> in_blocks_;  // for runs of more tokens, if the limits allow any
};

}  // namespace nopal::cpu
