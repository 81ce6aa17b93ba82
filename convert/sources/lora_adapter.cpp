#include "convert/sources/lora_adapter.h"

#include <fmt/format.h>

#include "convert/sources/input.h"
#include "convert/sources/lora_config.h"
#include "convert/sources/transpose.h"
#include "convert/sources/weights.h"
#include "support/error.h"

namespace nopal::source {
namespace {

constexpr std::string_view kPrefix = "base_model.model.";

struct Role {
  std::string_view suffix;
  std::string_view base_suffix;
  std::string LoraChange::* slot;
  bool transposed = false;
};

// The first that matches applies.
constexpr Role kRoles[] = {
    {".lora_A.weight", ".weight", &LoraChange::a},
    {".lora_B.weight", ".weight", &LoraChange::b},
    {".lora_embedding_A", ".weight", &LoraChange::a, true},
    {".lora_embedding_B", ".weight", &LoraChange::b, true},
    {".lora_magnitude_vector", ".weight", &LoraChange::magnitudes},
    {".lora_magnitude_vector.weight", ".weight", &LoraChange::magnitudes},
    {".token_adapter.trainable_tokens_delta", ".weight", &LoraChange::token_rows},
    {".token_adapter.base_layer.weight", ".weight", &LoraChange::replacement},
    // A saved module that was resized is there under its plain name too.
    {".modules_to_save.weight", "", nullptr},
    {".original_module.weight", "", nullptr},
    {".base_layer.weight", ".weight", &LoraChange::replacement},
    {".base_layer.bias", ".bias", &LoraChange::replacement},
    {"", "", &LoraChange::replacement},
};

}  // namespace

LoraAdapter::LoraAdapter(const Path& folder) : folder_(folder.string()) {
  const LoraConfig config(folder);
  store_ = open_weights(folder, Weights::kAdapter);
  for (const TensorInfo& tensor : store_.list()) add_tensor(tensor.name);
  if (changes_.empty()) fail(ErrorKind::kBadFile, "the adapter in {} has no tensors", folder_);
  for (auto& [name, change] : changes_) {
    const std::string module = name.substr(0, name.rfind('.'));
    if (!change.token_rows.empty()) change.tokens = config.trained_tokens(module);
    if (change.a.empty() && change.b.empty() && change.magnitudes.empty()) continue;
    if (change.a.empty() || change.b.empty()) {
      fail(ErrorKind::kBadFile, "the adapter in {} has only one of the two factors for {}", folder_, quote(name));
    }
    change.rank = config.rank(module);
    change.scale = config.scale(module);
  }
}

void LoraAdapter::add_tensor(const std::string& name) {
  const std::string_view path = std::string_view(name).substr(name.starts_with(kPrefix) ? kPrefix.size() : 0);
  for (const Role& role : kRoles) {
    if (!path.ends_with(role.suffix)) continue;
    if (role.slot == nullptr) return;
    const std::string target = fmt::format("{}{}", path.substr(0, path.size() - role.suffix.size()), role.base_suffix);
    LoraChange& change = changes_[target];
    if (!(change.*role.slot).empty() || name.empty()) {
      fail(ErrorKind::kBadFile, "the adapter in {} has conflicting tensors for {}", folder_, quote(target));
    }
    change.*role.slot = name;
    change.transposed |= role.transposed;
    return;
  }
}

void LoraAdapter::check(const std::string& name, const TensorInfo* tensor) const {
  if (tensor == nullptr) {
    fail(ErrorKind::kBadFile, "the adapter in {} changes {}, which the model lacks; use the adapter's own base model",
         folder_, quote(name));
  }
  const auto expect = [&](const std::string& part, const std::vector<std::int64_t>& shape) {
    if (part.empty() || store_.info(part).shape == shape) return;
    fail(ErrorKind::kBadFile, "the tensor {} in {} has the shape [{}], but the model and the adapter's rank need [{}]",
         quote(part), folder_, fmt::join(store_.info(part).shape, ", "), fmt::join(shape, ", "));
  };
  const LoraChange& change = changes_.at(name);
  expect(change.replacement, tensor->shape);
  expect(change.a, {change.rank, change.transposed ? tensor->rows() : tensor->columns()});
  expect(change.b, {change.transposed ? tensor->columns() : tensor->rows(), change.rank});
  expect(change.magnitudes, {change.transposed ? tensor->columns() : tensor->rows()});
  expect(change.token_rows, {std::ssize(change.tokens), tensor->columns()});
  for (const std::int64_t token : change.tokens) {
    if (token < tensor->rows()) continue;
    fail(ErrorKind::kBadFile, "the adapter in {} trained token {}, but the model has only {}", folder_, token,
         tensor->rows());
  }
}

void LoraAdapter::add_product(const LoraChange& change, const TensorInfo& tensor, std::int64_t first_row,
                              std::span<float> rows) const {
  if (change.a.empty()) return;
  const std::int64_t count = count_rows(tensor, first_row, rows.size()), columns = tensor.columns(), rank = change.rank;

  std::vector<float> left(count * rank);  // times `right`, which is rank by columns
  std::vector<float> right;
  if (change.transposed) {
    for (std::int64_t k = 0; k < rank; ++k) {
      store_.read_values(change.a, k * tensor.rows() + first_row, std::span(left).subspan(k * count, count));
    }
    left = transposed(left, rank, count);
    right = transposed(store_.read_all(change.b), columns, rank);
  } else {
    store_.read_rows(change.b, first_row, left);
    right = store_.read_all(change.a);
  }

  for (std::int64_t i = 0; i < count; ++i) {
    for (std::int64_t k = 0; k < rank; ++k) {
      const float weight = change.scale * left[i * rank + k];
      for (std::int64_t j = 0; j < columns; ++j) rows[i * columns + j] += weight * right[k * columns + j];
    }
  }
}

void LoraAdapter::replace_tokens(const LoraChange& change, const TensorInfo& tensor, std::int64_t first_row,
                                 std::span<float> rows) const {
  const std::int64_t count = count_rows(tensor, first_row, rows.size()), columns = tensor.columns();
  for (std::int64_t i = 0; i < std::ssize(change.tokens); ++i) {
    const std::int64_t row = change.tokens[i] - first_row;
    if (row >= 0 && row < count) store_.read_rows(change.token_rows, i, rows.subspan(row * columns, columns));
  }
}

}  // namespace nopal::source
