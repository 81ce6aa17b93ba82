// Binds the buffers of a schedule's spans, and runs the spans.
#pragma once

#include <vector>

#include "host/execution/schedule.h"
#include "support/mapping.h"

namespace nopal::host {

class Dispatcher {
 public:
  // Makes room for this schedule too.
  void reserve(const Schedule& schedule);

  // The `scratch` of a run of a whole schedule.
  void* memory() const { return memory_.data(); }
  void trim() const { memory_.release(); }

  // `whole` has the buffers and op times of the whole schedule. Allocates nothing.
  Copies run(const Schedule& schedule, const BoundSpan& span, const npl_run& whole);
  void run_all(const Schedule& schedule, npl_run whole);

 private:
  Mapping memory_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace nopal::host
