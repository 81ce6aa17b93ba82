// Calibration's view of a mixture of experts.
//
// A short text reaches some experts seldom or never, so none is rounded by its own statistics. The experts of one
// projection are one tall matrix, which has one rotation and the moments of all their inputs together.
#pragma once

#include "convert/calibrate/statistics.h"
#include "plugin-api/kit/experts.h"

namespace nopal::convert {

// A row for each vector that the matrices of a matmul are multiplied by, where a token may have one for each slot.
Matrix by_slot(const Matrix& x, std::size_t columns);

// The tokens that go to each expert of an NPL_OP_EXPERT_MATMUL.
class Routing {
 public:
  Routing(const npl_op& op, const Matrix& routes);

  // Writes the part of y that these rows of the tall matrix make. Threads may do different blocks at once.
  void multiply(host::ThreadTeam& team, const Matrix& x, RowBlock block, const Matrix& rows, Matrix& y) const;
  void backward(host::ThreadTeam& team, const Matrix& dy, Matrix& dx) const;

 private:
  struct Use {
    std::size_t token;
    std::size_t slot;
  };

  Matrix gather(std::size_t expert, const Matrix& values, std::size_t slot_stride, std::size_t width) const;

  const npl_op& op_;
  kit::ExpertShape shape_;
  std::vector<std::vector<Use>> uses_;  // by expert
};

// Each adds to the gradients of its op's inputs. The choice of experts counts as a constant.
void route_backward(const npl_op& op, const Matrix& logits, const Matrix& routes, const Matrix& dy, Matrix& dx);
void expert_sum_backward(const Matrix& x, const Matrix& routes, const Matrix& dy, Matrix& dx, Matrix& d_routes);

}  // namespace nopal::convert
