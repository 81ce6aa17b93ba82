// Records the values that a model's tensors take, for NPUs that compute in integers.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <string>

#include "convert/linalg/matrix.h"
#include "models/cact/tensor.h"
#include "plugin-api/kit/ops.h"

namespace nopal::convert {

class RangeRecorder {
 public:
  explicit RangeRecorder(host::ThreadTeam& team) : team_(team) {}

  // `values` are whole rows of a tensor that `ops` read or make.
  void add(std::span<const kit::Op> ops, kit::Tensor tensor, std::span<const float> values);
  std::unique_ptr<cact::OwnedTensor> blob(const std::string& component) const;

 private:
  struct Seen {
    void merge(const Seen& other);

    float low = INFINITY;
    float high = -INFINITY;
    double log_powers = 0;  // summed over the rows that are not all zero
    std::size_t rows = 0;
  };

  host::ThreadTeam& team_;
  std::map<std::uint64_t, Seen> seen_;
};

}  // namespace nopal::convert
