#include "convert/calibrate/backward.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "convert/calibrate/delta_backward.h"
#include "convert/calibrate/experts.h"
#include "convert/calibrate/statistics.h"
#include "support/error.h"

namespace nopal::convert {
namespace {

// Good to 1e-5, in arithmetic that compilers vectorise.
inline float quick_exp(float x) {
  const float power = std::min(std::max(x, -80.0F), 80.0F) * 1.44269504F;
  const int whole = static_cast<int>(power + 200.5F) - 200;
  const float r = (power - static_cast<float>(whole)) * 0.693147181F;
  const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120)))));
  return series * std::bit_cast<float>((whole + 127) << 23);
}

NOPAL_VECTORISED void exponentiate(std::span<float> values, float offset) {
  for (float& value : values) value = quick_exp(value - offset);
}

NOPAL_VECTORISED void add_products(float* __restrict sums, const float* a, const float* b, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

// The function is a * sigmoid(a * (linear + cubic * a^2)).
NOPAL_VECTORISED void gate_backward(float linear, float cubic, std::size_t count, const float* __restrict a,
                                    const float* __restrict b, const float* __restrict dy, float* __restrict da,
                                    float* __restrict db) {
  for (std::size_t i = 0; i < count; ++i) {
    const float sigmoid = 1 / (1 + quick_exp(-a[i] * (linear + cubic * a[i] * a[i])));
    da[i] += dy[i] * b[i] * sigmoid * (1 + a[i] * (1 - sigmoid) * (linear + 3 * cubic * a[i] * a[i]));
    db[i] += dy[i] * a[i] * sigmoid;
  }
}

class Backward {
 public:
  Backward(host::ThreadTeam& team, std::span<const kit::Op> ops, Windows windows, const Activations& values,
           Activations& gradients)
      : team_(team),
        ops_(ops),
        windows_(windows),
        values_(values),
        gradients_(gradients),
        tokens_(token_count(windows)) {
    for (const Window& window : windows) {
      for (std::size_t t = 0; t < window.size(); ++t) positions_.push_back(t);
    }
  }

  void run(const npl_op& op) {
    switch (op.kind) {
      case NPL_OP_EMBED:
      case NPL_OP_STORE_KV: return;  // attention reaches the keys and values itself
      case NPL_OP_ADD:
      case NPL_OP_PICK: return pass_on(op);
      case NPL_OP_MATMUL: return matmul(op);
      case NPL_OP_RMS_NORM: return rms_norm(op);
      case NPL_OP_ROPE: return rope(op);
      case NPL_OP_ATTENTION: return attention(op);
      case NPL_OP_AFFINE:
      case NPL_OP_CAUSAL_CONV: return convolution(op);
      case NPL_OP_SLICE: return slice(op);
      case NPL_OP_ACTIVATION: return activation(op);
      case NPL_OP_CONCAT: return concat(op);
      case NPL_OP_REPEAT: return repeat(op);
      case NPL_OP_POSITION_SCALE: return position_scale(op);
      case NPL_OP_DELTA_RULE:
        return delta_backward(
            team_, op, windows_,
            {input(op, 0), input(op, 1), gradient(op.outputs[0]), gradient(op.inputs[0]), gradient(op.inputs[1])});
      case NPL_OP_ROUTE:
        return route_backward(op, input(op, 0), values_.at(op.outputs[0]), gradient(op.outputs[0]),
                              gradient(op.inputs[0]));
      case NPL_OP_EXPERT_MATMUL:
        return Routing(op, input(op, 1)).backward(team_, gradient(op.outputs[0]), gradient(op.inputs[0]));
      case NPL_OP_EXPERT_SUM:
        return expert_sum_backward(input(op, 0), input(op, 1), gradient(op.outputs[0]), gradient(op.inputs[0]),
                                   gradient(op.inputs[1]));
      default: refuse(op);
    }
  }

 private:
  [[noreturn]] static void refuse(const npl_op& op) {
    fail(ErrorKind::kUnsupported, "calibration cannot differentiate this use of the {} op", kit::op_name(op.kind));
  }

  const Matrix& input(const npl_op& op, std::size_t index) const { return values_.at(op.inputs[index]); }
  Matrix& gradient(kit::Tensor tensor) { return gradients_.try_emplace(tensor, tokens_, tensor->width).first->second; }

  void pass_on(const npl_op& op) {
    const std::span<const float> dy = gradient(op.outputs[0]).values();
    for (const kit::Tensor x : kit::inputs(op)) add_scaled(gradient(x)[0], 1, dy.data(), dy.size());
  }

  void matmul(const npl_op& op) {
    const View dy = gradient(op.outputs[0]).view(), dx = gradient(op.inputs[0]).view();
    for (const RowBlock block : row_blocks(op.weights[0]->rows)) {
      add_product(team_, dx, dy.column_range(block.first, block.count), read_rows(*op.weights[0], block).view());
    }
  }

  void rms_norm(const npl_op& op) {
    const std::size_t length = op.weights[0]->columns;
    const float* gain = kit::floats(op.weights[0]);
    const std::span<const float> x = values_.at(op.inputs[0]).values(), dy = gradient(op.outputs[0]).values();
    float* dx = gradient(op.inputs[0])[0];
    std::vector<float> gained(length);
    for (std::size_t start = 0; start < x.size(); start += length) {
      const float* v = &x[start];
      const float power = dot(v, v, length) / static_cast<float>(length) + kit::parameters<npl_norm>(op).epsilon;
      for (std::size_t i = 0; i < length; ++i) gained[i] = gain[i] * dy[start + i] / std::sqrt(power);
      add_scaled(dx + start, 1, gained.data(), length);
      add_scaled(dx + start, -dot(gained.data(), v, length) / static_cast<float>(length) / power, v, length);
    }
  }

  void rope(const npl_op& op) {
    const std::size_t pairs = op.weights[0]->columns;
    const Matrix& dy = gradient(op.outputs[0]);
    Matrix& dx = gradient(op.inputs[0]);
    for (std::size_t t = 0; t < tokens_; ++t) {
      for (std::size_t i = 0; i < pairs; ++i) {
        const float angle = static_cast<float>(positions_[t]) * kit::floats(op.weights[0])[i], cos = std::cos(angle),
                    sin = std::sin(angle);
        for (std::size_t at = i; at < dy.columns(); at += 2 * pairs) {
          dx[t][at] += dy[t][at] * cos + dy[t][at + pairs] * sin;
          dx[t][at + pairs] += dy[t][at + pairs] * cos - dy[t][at] * sin;
        }
      }
    }
  }

  // A gain is a convolution of one tap.
  void convolution(const npl_op& op) {
    const std::size_t taps = op.weights[0]->rows, width = op.weights[0]->columns;
    const Matrix& dy = gradient(op.outputs[0]);
    Matrix& dx = gradient(op.inputs[0]);
    for (std::size_t t = 0; t < tokens_; ++t) {
      for (std::size_t back = 0; back < taps && back <= positions_[t]; ++back) {
        add_products(dx[t - back], kit::floats(op.weights[0]) + (taps - 1 - back) * width, dy[t], width);
      }
    }
  }

  void slice(const npl_op& op) {
    const Matrix& dy = gradient(op.outputs[0]);
    Matrix& dx = gradient(op.inputs[0]);
    for (std::size_t t = 0; t < tokens_; ++t)
      add_scaled(dx[t] + kit::parameters<npl_slice>(op).first, 1, dy[t], dy.columns());
  }

  void concat(const npl_op& op) {
    const Matrix& dy = gradient(op.outputs[0]);
    for (std::size_t first = 0; const kit::Tensor x : kit::inputs(op)) {
      Matrix& dx = gradient(x);
      for (std::size_t t = 0; t < tokens_; ++t) add_scaled(dx[t], 1, dy[t] + first, x->width);
      first += x->width;
    }
  }

  void repeat(const npl_op& op) {
    const std::size_t times = op.outputs[0]->width / op.inputs[0]->width;
    const float* dy = gradient(op.outputs[0])[0];
    for (float& slope : gradient(op.inputs[0]).values()) {
      slope = std::accumulate(dy, dy + times, slope);
      dy += times;
    }
  }

  void position_scale(const npl_op& op) {
    const Matrix& dy = gradient(op.outputs[0]);
    Matrix& dx = gradient(op.inputs[0]);
    for (std::size_t t = 0; t < tokens_; ++t) {
      const std::size_t period = positions_[t] / kit::parameters<npl_position_scale>(op).period;
      add_scaled(dx[t], kit::floats(op.weights[0])[std::min<std::size_t>(period, op.weights[0]->columns - 1)], dy[t],
                 dy.columns());
    }
  }

  // A sigmoid, with or without a factor, or SiLU alone.
  void sigmoid(const npl_op& op, bool is_silu) {
    const std::span<const float> dy = gradient(op.outputs[0]).values();
    const float *a = input(op, 0)[0], *b = op.input_count > 1 ? input(op, 1)[0] : nullptr;
    float *da = gradient(op.inputs[0])[0], *db = op.input_count > 1 ? gradient(op.inputs[1])[0] : nullptr;
    for (std::size_t i = 0; i < dy.size(); ++i) {
      const float share = 1 / (1 + quick_exp(-a[i])), slope = share * (1 - share);
      da[i] += dy[i] * (is_silu ? share + a[i] * slope : slope) * (b != nullptr ? b[i] : 1);
      if (db != nullptr) db[i] += dy[i] * share;
    }
  }

  void activation(const npl_op& op) {
    const std::uint32_t function = kit::parameters<npl_activation>(op).function;
    const std::span<const float> dy = gradient(op.outputs[0]).values();
    if (op.input_count == 2 && (function == NPL_SILU || function == NPL_GELU_TANH)) return gate(op);
    if (function == NPL_SIGMOID || function == NPL_SILU) return sigmoid(op, function == NPL_SILU);
    if (op.input_count == 2 && function == NPL_IDENTITY) {
      for (const int i : {0, 1})
        add_products(gradient(op.inputs[i])[0], values_.at(op.inputs[1 - i])[0], dy.data(), dy.size());
    } else if (op.input_count == 1 && function == NPL_TANH) {
      const float* y = values_.at(op.outputs[0])[0];
      float* dx = gradient(op.inputs[0])[0];
      for (std::size_t i = 0; i < dy.size(); ++i) dx[i] += dy[i] * (1 - y[i] * y[i]);
    } else {
      refuse(op);
    }
  }

  void gate(const npl_op& op) {
    const bool silu = kit::parameters<npl_activation>(op).function == NPL_SILU;
    const std::span<const float> dy = gradient(op.outputs[0]).values();
    gate_backward(silu ? 1 : 1.59576912F, silu ? 0 : 0.0713548163F, dy.size(), values_.at(op.inputs[0])[0],
                  values_.at(op.inputs[1])[0], dy.data(), gradient(op.inputs[0])[0], gradient(op.inputs[1])[0]);
  }

  void attention(const npl_op& op) {
    const auto store = std::find_if(ops_.begin(), ops_.end(), [&](kit::Op other) {
      return other->kind == NPL_OP_STORE_KV && other->state == op.state;
    });
    const auto& options = kit::parameters<npl_attention>(op);
    if (store == ops_.end() || options.causal == 0) {
      fail(ErrorKind::kUnsupported, "calibration can differentiate only causal attention over the model's own keys");
    }
    const std::size_t width = op.state->width, heads = op.inputs[0]->width / width, group = heads / op.state->heads;
    const std::size_t window = op.state->window > 0 ? op.state->window : tokens_;
    const View queries = values_.at(op.inputs[0]).view(), dy = gradient(op.outputs[0]).view(),
               dq = gradient(op.inputs[0]).view();
    const View keys = values_.at((*store)->inputs[0]).view(), values = values_.at((*store)->inputs[1]).view();
    // The gradients of heads that share keys are summed afterwards, so that the result does not depend on thread order.
    const Matrix dk(tokens_, heads * width), dv(tokens_, heads * width);

    parallel(team_, windows_.size() * heads, [&](std::size_t task) {
      const std::size_t head = task % heads, start = token_count(windows_.first(task / heads)),
                        tokens = windows_[task / heads].size();
      const auto own = [&](const View& all) { return all.row_range(start, tokens).column_range(head * width, width); };
      const auto shared = [&](const View& all) {
        return all.row_range(start, tokens).column_range(head / group * width, width);
      };
      Matrix shares(tokens, tokens), slopes(tokens, tokens);
      add_product(team_, shares.view(), own(queries), shared(keys).transposed(), options.scale);
      add_product(team_, slopes.view(), own(dy), shared(values).transposed());
      for (std::size_t t = 0; t < tokens; ++t) {
        const std::size_t first = t + 1 - std::min(t + 1, window);
        softmax({shares[t] + first, shares[t] + t + 1});
        std::fill(shares[t], shares[t] + first, 0.0F);
        std::fill(shares[t] + t + 1, shares[t] + tokens, 0.0F);
        const float mean = dot(shares[t], slopes[t], t + 1);
        for (std::size_t p = 0; p < tokens; ++p) slopes[t][p] = shares[t][p] * (slopes[t][p] - mean);
      }
      add_product(team_, own(dq), slopes.view(), shared(keys), options.scale);
      add_product(team_, own(dk.view()), slopes.view().transposed(), own(queries), options.scale);
      add_product(team_, own(dv.view()), shares.view().transposed(), own(dy));
    });

    Matrix &key_gradient = gradient((*store)->inputs[0]), &value_gradient = gradient((*store)->inputs[1]);
    for (std::size_t t = 0; t < tokens_; ++t) {
      for (std::size_t head = 0; head < heads; ++head) {
        add_scaled(key_gradient[t] + head / group * width, 1, dk[t] + head * width, width);
        add_scaled(value_gradient[t] + head / group * width, 1, dv[t] + head * width, width);
      }
    }
  }

  host::ThreadTeam& team_;
  std::span<const kit::Op> ops_;
  Windows windows_;
  const Activations& values_;
  Activations& gradients_;
  std::size_t tokens_;
  std::vector<std::size_t> positions_;  // of each token in its window
};

}  // namespace

void run_backward(host::ThreadTeam& team, std::span<const kit::Op> ops, Windows windows, const Activations& values,
                  Activations& gradients) {
  Backward backward(team, ops, windows, values, gradients);
  std::for_each(ops.rbegin(), ops.rend(), [&](kit::Op op) { backward.run(*op); });
}

void softmax(std::span<float> values) {
  float largest = values[0];
  for (const float value : values) largest = std::max(largest, value);
  exponentiate(values, largest);
  double total = 0;
  for (const float value : values) total += value;
  scale(values, static_cast<float>(1 / total));
}

}  // namespace nopal::convert
