// A span that owns all that it points to, because a call that was abandoned may outlive the model.
#pragma once

#include <nopal/plugin.h>

#include <map>
#include <memory>
#include <set>
#include <vector>

namespace nopal::host {

// Weights in a mapped file are not copied. Their mapping is kept instead.
class SpanCopy {
 public:
  explicit SpanCopy(const npl_span& original);
  SpanCopy(const SpanCopy&) = delete;
  SpanCopy& operator=(const SpanCopy&) = delete;

  const npl_span& span() const { return span_; }

 private:
  // Copies each original once, so that pointers which were equal stay equal.
  void* copy_bytes(const void* original, std::size_t size);
  template <class T>
  const T* keep(const T* values, std::size_t size);
  template <class T>
  const T* const* copy_list(const T* const* originals, std::size_t count);

  const char* copy(const char* text);
  const npl_tensor* copy(const npl_tensor* original);
  const npl_weight* copy(const npl_weight* original);
  const npl_op* copy(const npl_op* original);

  std::map<std::pair<const void*, std::size_t>, std::vector<std::byte>> copies_;
  std::set<std::shared_ptr<const void>> mappings_;
  npl_span span_;
};

}  // namespace nopal::host
