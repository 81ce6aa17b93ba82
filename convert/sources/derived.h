// A source whose tensors can be renamed, reshaped, dropped or computed from others, to suit a graph.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "convert/sources/source.h"

namespace nopal::source {

// Make all the changes first: each one invalidates the TensorInfo that were handed out.
class DerivedSource : public Source {
 public:
  using Shape = std::vector<std::int64_t>;
  using ReadRows = std::function<void(std::int64_t first_row, std::span<float> out)>;

  // Some rows of a tensor, or some values of a vector.
  struct Run {
    std::string tensor;
    std::int64_t first;
    std::int64_t count;
  };

  explicit DerivedSource(std::unique_ptr<Source> base);

  // Each of these three does nothing if there is no such tensor.
  void drop(const std::string& name);
  void rename(const std::string& name, const std::string& new_name);
  // Keeps the first dimension, and joins the others: a convolution as a matrix.
  void flatten(const std::string& name);
  // Adds or replaces a tensor. `make` gives all its values, when they are first read.
  void define(const std::string& name, Shape shape, std::function<std::vector<float>()> make);
  // Adds or replaces a tensor that joins runs of others as they are now. It is never in memory whole.
  void gather(const std::string& name, const std::vector<Run>& runs);
  // Changes each row of a tensor as it is read.
  void transform(const std::string& name, std::function<void(std::span<float> row)> change);
  // Fails unless the tensor has that many rows, or values if it is a vector.
  void require_length(const std::string& name, std::int64_t length) const;

  // All of a tensor as the model came, whatever has been done to it since. Fails unless it has this shape.
  std::vector<float> original(const std::string& name, const Shape& shape) const;

  const Json& config() const override { return base_->config(); }
  const Json& generation_config() const override { return base_->generation_config(); }
  Json side_file(const std::string& name) const override;
  Path folder() const override { return base_->folder(); }
  std::string tokenizer_json() const override { return base_->tokenizer_json(); }
  Json added_tokens() const override;
  std::string chat_template() const override { return base_->chat_template(); }
  Json special_tokens() const override;
  std::string license() const override { return base_->license(); }
  const std::vector<TensorInfo>& tensors() const override { return tensors_; }
  void read_rows(const TensorInfo& tensor, std::int64_t first_row, std::span<float> out) const override;

 protected:
  const Source& base() const { return *base_; }

 private:
  // One of these.
  struct Origin {
    const TensorInfo* stored = nullptr;
    std::function<std::vector<float>()> make;
    ReadRows read{};
  };

  // It stays valid when the tensor is dropped or replaced.
  ReadRows reader(const TensorInfo& tensor) const;
  const TensorInfo& require(const std::string& name) const;
  void insert(TensorInfo info, Origin origin);

  std::unique_ptr<Source> base_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, Origin> origins_;
  // Tensors are read one after another, so only the latest that was made is kept.
  mutable std::mutex mutex_;
  mutable std::string made_name_;
  mutable std::vector<float> made_;
};

}  // namespace nopal::source
