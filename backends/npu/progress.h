// Tells the host how far a compile is, and lets it cancel.
#pragma once

#include <cstddef>

#include "backends/npu/failure.h"

namespace nopal::npu {

class Progress {
 public:
  // Tells nobody.
  Progress() = default;
  explicit Progress(const npl_host& host)
      : host_(&host), extension_(static_cast<const npl_ext_progress*>(host.extension(&host, NPL_EXT_PROGRESS))) {}

  // Reports that one of `count` equal parts begins, and returns that part's progress. Throws if the host cancels.
  Progress begin(std::size_t part, std::size_t count) const {
    Progress result = *this;
    result.share_ = share_ / static_cast<float>(count);
    result.done_ = done_ + result.share_ * static_cast<float>(part);
    if (extension_ != nullptr && extension_->report(host_, result.done_) == NPL_CANCELLED) {
      throw Failure(NPL_CANCELLED, "cancelled");
    }
    return result;
  }

 private:
  const npl_host* host_ = nullptr;
  const npl_ext_progress* extension_ = nullptr;
  float done_ = 0;
  float share_ = 1;
};

}  // namespace nopal::npu
