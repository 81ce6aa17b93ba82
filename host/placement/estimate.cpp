#include "host/placement/estimate.h"

#include <algorithm>

#include "plugin-api/kit/experts.h"

namespace nopal::host {
namespace {

constexpr double kBytesPerSecond = 10e9;
constexpr double kProductsPerThreadSecond = 25e9;
constexpr double kSecondsPerOp = 1e-6;

}  // namespace

double assumed_seconds(const npl_op& op, const npl_limits& typical, unsigned threads) {
  const double rows = kit::max_rows(op.inputs[0], typical);
  double bytes = 0, products = 0;
  for (const kit::Tensor input : kit::inputs(op)) bytes += kit::max_bytes(input, typical);
  for (const kit::Tensor output : kit::outputs(op)) bytes += kit::max_bytes(output, typical);
  if (op.kind == NPL_OP_MATMUL) {
    bytes += op.weights[0]->bytes;
    products = rows * op.weights[0]->rows * op.weights[0]->columns;
  } else if (op.kind == NPL_OP_EXPERT_MATMUL) {
    const kit::ExpertShape shape(op);
    const double uses = rows * static_cast<double>(shape.slots);
    bytes += static_cast<double>(op.weights[0]->bytes) * std::min(1.0, uses / static_cast<double>(shape.experts));
    products = uses * static_cast<double>(shape.rows * shape.columns);
  } else if (kit::is_attention(op)) {
    products = 2 * rows * op.inputs[0]->width * std::min(typical.context, kTypicalPositions);
  }
  return kSecondsPerOp + std::max(transfer_seconds(bytes), products / (kProductsPerThreadSecond * threads));
}

double transfer_seconds(double bytes) { return bytes / kBytesPerSecond; }

}  // namespace nopal::host
