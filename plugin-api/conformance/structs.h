// Copies the ABI's structs as a host of this version, or of a later one, would lay them out.
#pragma once

#include <deque>
#include <map>

#include "plugin-api/kit/ops.h"

namespace nopal::conformance {

class Structs {
 public:
  static constexpr unsigned char kUnknownFields = 0xa5;

  // Every struct ends with `growth` bytes that this version of the header does not describe.
  explicit Structs(std::size_t growth) : growth_(growth) {}

  template <class T>
  T* copy(const T& original, unsigned char new_fields = kUnknownFields) {
    void* memory = allocate(sizeof(T) + growth_, new_fields);
    T* result = new (memory) T(original);
    result->struct_size = sizeof(T) + growth_;
    return result;
  }

  // For the plugin to fill.
  template <class T>
  T* blank() {
    return copy(T{}, 0);
  }

  // With all that they point to. The same original always gives the same copy.
  kit::Op op(kit::Op original);
  const npl_span* span(std::span<const kit::Op> ops, std::span<const kit::Tensor> inputs,
                       std::span<const kit::Tensor> outputs, const npl_limits& limits, std::uint32_t phases,
                       std::uint32_t edge_type);

 private:
  void* allocate(std::size_t bytes, unsigned char filling);
  const void* parameters(const npl_op& op);
  template <class T>
  const T* shared(const T* original);
  template <class T>
  const T* const* list(std::span<const T* const> originals);

  std::size_t growth_;
  std::deque<std::vector<unsigned char>> blocks_;
  std::map<const void*, const void*> copies_;
};

}  // namespace nopal::conformance
