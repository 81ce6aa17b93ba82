#include "convert/calibrate/delta_backward.h"

#include "plugin-api/kit/recurrence.h"

namespace nopal::convert {
namespace {

// One head over one window, in the terms of plugin.h. Going forward keeps the matrix before each token.
class DeltaHead {
 public:
  DeltaHead(const npl_op& op, const DeltaGradients& tensors, std::size_t start, std::size_t tokens)
      : op_(op),
        layout_(op),
        all_(tensors),
        start_(start),
        tokens_(tokens),
        keys_(layout_.key_width),
        values_(layout_.value_width),
        matrices_(tokens + 1, layout_.matrix_size()) {}

  void run(std::size_t head) {
    head_ = head;
    for (std::size_t t = 0; t < tokens_; ++t) {
      const Token token = read(t);
      std::copy_n(matrices_[t], matrices_.columns(), matrices_[t + 1]);
      scale({matrices_[t + 1], matrices_.columns()}, token.decay);
      for (std::size_t i = 0; i < keys_; ++i)
        add_scaled(row(t + 1, i), token.strength * token.key.values[i], token.error.data(), values_);
    }
    Matrix slopes(keys_, values_);  // by the matrix after the token
    for (std::size_t t = tokens_; t-- > 0;) go_back(t, slopes);
  }

 private:
  struct Unit {
    Unit(const float* x, std::size_t width) : values(x, x + width), norm(std::sqrt(dot(x, x, width) + 1e-6F)) {
      scale(values, 1 / norm);
    }

    void pass_on(const std::vector<float>& slopes, float* dx) const {
      add_scaled(dx, 1 / norm, slopes.data(), values.size());
      add_scaled(dx, -dot(slopes.data(), values.data(), values.size()) / norm, values.data(), values.size());
    }

    std::vector<float> values;
    float norm;
  };

  struct Token {
    Unit key;
    float decay, strength;
    std::vector<float> recalled;  // S' k
    std::vector<float> error;     // the value, less what is recalled after the decay
  };

  float* row(std::size_t t, std::size_t i) { return matrices_[t] + i * values_; }

  Token read(std::size_t t) {
    const float *x = all_.x[start_ + t], *value = x + layout_.value(head_);
    const kit::DeltaGates gates(op_, all_.gates[start_ + t], head_);
    Token token{{x + layout_.key(head_), keys_},
                1 - gates.forgotten,
                gates.strength,
                std::vector<float>(values_),
                {value, value + values_}};
    for (std::size_t i = 0; i < keys_; ++i) add_scaled(token.recalled.data(), token.key.values[i], row(t, i), values_);
    add_scaled(token.error.data(), -token.decay, token.recalled.data(), values_);
    return token;
  }

  void go_back(std::size_t t, Matrix& slopes) {
    const Token token = read(t);
    const Unit query(all_.x[start_ + t] + layout_.query(head_), keys_);
    const float *dy = all_.dy[start_ + t] + head_ * values_, factor = 1 / std::sqrt(static_cast<float>(keys_));
    std::vector<float> d_query(keys_), d_key(keys_), d_update(values_);
    for (std::size_t i = 0; i < keys_; ++i) {
      d_query[i] = factor * dot(row(t + 1, i), dy, values_);
      add_scaled(slopes[i], factor * query.values[i], dy, values_);
      add_scaled(d_update.data(), token.key.values[i], slopes[i], values_);
    }
    const float d_decay = dot(slopes[0], matrices_[t], matrices_.columns()) -
                          token.strength * dot(d_update.data(), token.recalled.data(), values_);
    for (std::size_t i = 0; i < keys_; ++i) {
      d_key[i] = token.strength *
                 (dot(slopes[i], token.error.data(), values_) - token.decay * dot(row(t, i), d_update.data(), values_));
      add_scaled(slopes[i], -token.strength * token.key.values[i], d_update.data(), values_);
    }
    scale(slopes.values(), token.decay);

    float *dx = all_.dx[start_ + t], *d_gates = all_.d_gates[start_ + t];
    query.pass_on(d_query, dx + layout_.query(head_));
    token.key.pass_on(d_key, dx + layout_.key(head_));
    add_scaled(dx + layout_.value(head_), token.strength, d_update.data(), values_);
    d_gates[head_] += dot(d_update.data(), token.error.data(), values_) * token.strength * (1 - token.strength);
    const float a = all_.gates[start_ + t][layout_.heads + head_] + kit::floats(op_.weights[1])[head_];
    d_gates[layout_.heads + head_] -=
        d_decay * token.decay * std::exp(kit::floats(op_.weights[0])[head_]) / (1 + std::exp(-a));
  }

  const npl_op& op_;
  const kit::DeltaLayout layout_;
  const DeltaGradients& all_;
  std::size_t start_, tokens_, keys_, values_;
  std::size_t head_ = 0;
  Matrix matrices_;
};

}  // namespace

// One task has all the heads that share a key, so no two write the same gradient.
void delta_backward(host::ThreadTeam& team, const npl_op& op, Windows windows, const DeltaGradients& tensors) {
  const kit::DeltaLayout layout(op);
  const std::size_t group = layout.heads / layout.key_heads;
  parallel(team, windows.size() * layout.key_heads, [&](std::size_t task) {
    const std::size_t window = task / layout.key_heads;
    DeltaHead head(op, tensors, token_count(windows.first(window)), windows[window].size());
    for (std::size_t member = 0; member < group; ++member) head.run(task % layout.key_heads * group + member);
  });
}

}  // namespace nopal::convert
