// Dense float matrices, and the threads that work on them.
#pragma once

#include <cstddef>
#include <exception>
#include <mutex>
#include <span>
#include <vector>

#include "host/execution/thread_team.h"

// Compiles a function's plain loops for AVX2 and AVX-512 as well, to be chosen at run time.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define NOPAL_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define NOPAL_VECTORISED
#endif

namespace nopal::convert {

// Part of a matrix, or its transpose.
struct View {
  float* data;
  std::size_t rows;
  std::size_t columns;
  std::size_t row_step;
  std::size_t column_step;

  float& operator()(std::size_t row, std::size_t column) const { return data[row * row_step + column * column_step]; }
  View transposed() const { return {data, columns, rows, column_step, row_step}; }
  View row_range(std::size_t first, std::size_t count) const {
    return {data + first * row_step, count, columns, row_step, column_step};
  }
  View column_range(std::size_t first, std::size_t count) const {
    return {data + first * column_step, rows, count, row_step, column_step};
  }
};

// Row-major, and zero at first.
class Matrix {
 public:
  Matrix() = default;
  Matrix(std::size_t rows, std::size_t columns);
  explicit Matrix(const View& source);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  bool empty() const { return values_.empty(); }
  float* operator[](std::size_t row) { return values_.data() + row * columns_; }
  const float* operator[](std::size_t row) const { return values_.data() + row * columns_; }
  std::span<float> values() { return values_; }
  std::span<const float> values() const { return values_; }
  View view() const { return {const_cast<float*>(values_.data()), rows_, columns_, columns_, 1}; }

 private:
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::vector<float> values_;
};

// Calls work(index) on the team's threads, and rethrows what any of them threw. Inside another call, it runs alone.
template <class Work>
void parallel(host::ThreadTeam& team, std::size_t count, Work work) {
  std::exception_ptr failure;
  std::mutex mutex;
  team.for_each(count, [&](std::size_t index, std::size_t) {
    try {
      work(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

// The columns of `target` must be adjacent.
void copy(View target, View source);
// y += factor * x
void add_scaled(float* y, float factor, const float* x, std::size_t count);
void scale(std::span<float> values, float factor);
float largest_magnitude(std::span<const float> values);
// The least and the greatest.
std::pair<float, float> extremes(std::span<const float> values);
float dot(const float* a, const float* b, std::size_t count);

// c += factor * a * b, with the same result on any number of threads. The columns of c must be adjacent. The operands
// are rounded to 16-bit integers, which are about as exact as half precision and twice as fast as floats on x86.
void add_product(host::ThreadTeam& team, const View& c, const View& a, const View& b, float factor = 1);
// c += factor * x' * x, for a symmetric c, at half the cost.
void add_gram(host::ThreadTeam& team, const View& c, const View& x, float factor = 1);

}  // namespace nopal::convert
