#include "convert/calibrate/experts.h"

#include <algorithm>

namespace nopal::convert {

Matrix by_slot(const Matrix& x, std::size_t columns) {
  return Matrix(View{x.view().data, x.values().size() / columns, columns, columns, 1});
}

Routing::Routing(const npl_op& op, const Matrix& routes) : op_(op), shape_(op), uses_(shape_.experts) {
  for (std::size_t t = 0; t < routes.rows(); ++t) {
    kit::for_each_slot({routes[t], shape_.experts}, shape_.slots,
                       [&](std::size_t slot, std::size_t expert) { uses_[expert].push_back({t, slot}); });
  }
}

Matrix Routing::gather(std::size_t expert, const Matrix& values, std::size_t slot_stride, std::size_t width) const {
  Matrix rows(uses_[expert].size(), width);
  for (std::size_t i = 0; const Use& use : uses_[expert])
    std::copy_n(values[use.token] + use.slot * slot_stride, width, rows[i++]);
  return rows;
}

void Routing::multiply(host::ThreadTeam& team, const Matrix& x, RowBlock block, const Matrix& rows, Matrix& y) const {
  for (std::size_t done = 0, count = 0; done < block.count; done += count) {
    const std::size_t expert = (block.first + done) / shape_.rows, first = (block.first + done) % shape_.rows;
    count = std::min(block.count - done, shape_.rows - first);
    if (uses_[expert].empty()) continue;
    const Matrix products(uses_[expert].size(), count);
    add_product(team, products.view(), gather(expert, x, shape_.slot_stride, shape_.columns).view(),
                rows.view().row_range(done, count).transposed());
    for (std::size_t i = 0; const Use& use : uses_[expert])
      std::copy_n(products[i++], count, y[use.token] + use.slot * shape_.rows + first);
  }
}

void Routing::backward(host::ThreadTeam& team, const Matrix& dy, Matrix& dx) const {
  for (std::size_t expert = 0; expert < shape_.experts; ++expert) {
    if (uses_[expert].empty()) continue;
    const Matrix products(uses_[expert].size(), shape_.columns);
    add_product(team, products.view(), gather(expert, dy, shape_.rows, shape_.rows).view(),
                read_rows(*op_.weights[0], {expert * shape_.rows, shape_.rows}).view());
    for (std::size_t i = 0; const Use& use : uses_[expert])
      add_scaled(dx[use.token] + use.slot * shape_.slot_stride, 1, products[i++], shape_.columns);
  }
}

void route_backward(const npl_op& op, const Matrix& logits, const Matrix& routes, const Matrix& dy, Matrix& dx) {
  const auto& options = kit::parameters<npl_route>(op);
  const std::size_t experts = logits.columns();
  std::vector<float> scores(experts), slopes(experts);
  for (std::size_t t = 0; t < logits.rows(); ++t) {
    kit::score_experts(op, logits[t], scores.data());
    const float shared = options.normalized != 0 ? dot(dy[t], routes[t], experts) : 0;
    // By the logarithm of each score, which keeps a tiny one out of any divisor.
    float total = 0;
    for (std::size_t e = 0; e < experts; ++e) total += slopes[e] = (dy[t][e] - shared) * routes[t][e];
    for (std::size_t e = 0; e < experts; ++e)
      dx[t][e] += slopes[e] - scores[e] * (options.sigmoid != 0 ? slopes[e] : total);
  }
}

void expert_sum_backward(const Matrix& x, const Matrix& routes, const Matrix& dy, Matrix& dx, Matrix& d_routes) {
  const std::size_t width = dy.columns();
  for (std::size_t t = 0; t < x.rows(); ++t) {
    kit::for_each_slot({routes[t], routes.columns()}, x.columns() / width, [&](std::size_t slot, std::size_t expert) {
      add_scaled(dx[t] + slot * width, routes[t][expert], dy[t], width);
      d_routes[t][expert] += dot(dy[t], x[t] + slot * width, width);
    });
  }
}

}  // namespace nopal::convert
