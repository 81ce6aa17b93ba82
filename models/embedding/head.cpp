#include "models/embedding/head.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/json.h"

namespace nopal::embedding {
namespace {

const float* values_of(const npl_weight* weight) { return static_cast<const float*>(weight->data); }

}  // namespace

std::string dense_tensor_name(const std::string& component, std::size_t layer, const char* part) {
  return fmt::format("{}/dense.{}.{}", component, layer, part);
}

Head::Head(const cact::Component& component, const Usage& usage, std::uint32_t row_width)
    : pooling_(usage.pooling), normalizes_(usage.normalizes), row_width_(row_width), width_(row_width) {
  const JsonFields settings(component.settings(), component.file_name());
  const auto floats = [&](const char* part, std::size_t columns) {
    const std::string name = dense_tensor_name(component.name(), layers_.size(), part);
    const cact::Tensor* tensor = component.lookup()(name);
    if (tensor == nullptr || tensor->weight.type != NPL_F32 || tensor->weight.columns != columns) {
      fail(ErrorKind::kBadFile, "{} must have a tensor {} with rows of {} floats", component.file_name(), name,
           columns);
    }
    return &tensor->weight;
  };
  for (const std::string& activation : settings.strings("dense")) {
    if (activation != "tanh" && activation != "identity") settings.reject("dense", "a list of tanh and identity");
    const npl_weight* weight = floats("weight", width_);
    width_ = weight->rows;
    layers_.push_back({weight, floats("bias", width_), activation == "tanh"});
  }
  width_ = std::min<std::size_t>(width_, settings.integer("truncate_dim", 1, INT32_MAX, INT32_MAX));
}

void Head::apply(std::span<const float> rows, std::vector<float>& vectors) const {
  std::vector<float> vector = pool(rows);
  for (const Dense& layer : layers_) vector = layer.apply(vector);
  const double norm = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  const double divisor = normalizes_ ? std::max(norm, 1e-12) : 1;
  for (std::size_t i = 0; i < width_; ++i) vectors.push_back(static_cast<float>(vector[i] / divisor));
}

std::vector<float> Head::pool(std::span<const float> rows) const {
  if (pooling_ == Pooling::kLast) return {rows.end() - static_cast<std::ptrdiff_t>(row_width_), rows.end()};
  const std::size_t count = pooling_ == Pooling::kFirst ? 1 : rows.size() / row_width_;
  std::vector<float> vector(rows.data(), rows.data() + row_width_);
  for (std::size_t row = 1; row < count; ++row) {
    const float* values = &rows[row * row_width_];
    for (std::size_t i = 0; i < row_width_; ++i) {
      vector[i] = pooling_ == Pooling::kMax ? std::max(vector[i], values[i]) : vector[i] + values[i];
    }
  }
  // Normalizing next would cancel this, and only add a rounding.
  if (pooling_ != Pooling::kMean || (normalizes_ && layers_.empty())) return vector;
  for (float& value : vector) value /= static_cast<float>(count);
  return vector;
}

// It runs once for each text, where the network's matrices run once for each token, so it needs no backend.
std::vector<float> Head::Dense::apply(std::span<const float> x) const {
  std::vector<float> y(weight->rows);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const float sum = std::inner_product(x.begin(), x.end(), values_of(weight) + i * x.size(), values_of(bias)[i]);
    y[i] = has_tanh ? std::tanh(sum) : sum;
  }
  return y;
}

}  // namespace nopal::embedding
