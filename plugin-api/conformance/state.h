// One state of one sequence, in guarded memory where a step can write only what is its own.
#pragma once

#include <deque>
#include <map>

#include "plugin-api/conformance/guarded_buffer.h"
#include "plugin-api/conformance/schedule.h"

namespace nopal::conformance {

class GuardedState {
 public:
  GuardedState(const npl_state& state, const npl_limits& limits, Guard guard, const Allocator* allocator);

  const npl_state_memory& begin(const Slice& slice);
  // What the step wrote, as floats: a row a token, or one row for a fixed state. Throws if it changed earlier rows.
  std::vector<float> finish(const Slice& slice);

 private:
  void begin_fixed(const Slice& slice);
  void make_up_history(std::uint32_t sequence, std::uint32_t end);
  void append_row(std::uint32_t position, std::vector<float>& rows) const;
  std::vector<float> rows_at_risk(const Slice& slice) const;
  GuardedBuffer& page_of(std::uint32_t position);

  const npl_state& state_;
  std::uint32_t context_;
  Guard guard_;
  const Allocator* allocator_;
  npl_state_memory memory_{};
  std::deque<GuardedBuffer> buffers_;  // pages; or previous and next
  std::vector<void*> pages_;
  std::uint32_t written_ = 0;
  std::vector<float> rows_at_risk_;
  std::map<std::uint32_t, std::vector<float>> fixed_by_position_;
};

}  // namespace nopal::conformance
