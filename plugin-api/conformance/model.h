// A small graph to try a plugin on, with seeded inputs and guarded, read-only weights.
#pragma once

#include <functional>
#include <map>

#include "plugin-api/conformance/guarded_buffer.h"
#include "plugin-api/conformance/random.h"
#include "plugin-api/conformance/trace.h"
#include "plugin-api/kit/graph.h"

namespace nopal::conformance {

// A codebook's levels. All but the last ascend, and are a minimum plus up to 63 strides, as in converted models.
enum class Levels {
  kConsecutive,  // such as -8 to 7
  kOdd,          // from -63 to 63
  kWide,         // from -126 to 126
  kArbitrary     // any int8 values, in any order
};

struct Format {
  std::string name() const;

  std::uint32_t type;
  std::uint32_t bits = 0;
  Levels levels = Levels::kOdd;
};

constexpr Format codebook_format(std::uint32_t bits, Levels levels = Levels::kOdd) {
  return {NPL_CODEBOOK, bits, levels};
}

// F32, F16, and a codebook of every width.
std::vector<Format> all_formats();

// Makes the input row of the token at a position.
using Fill = std::function<void(Random& random, std::uint32_t position, std::span<float> row)>;
void fill_normal(Random& random, std::uint32_t position, std::span<float> row);
void fill_some_zeros(Random& random, std::uint32_t position, std::span<float> row);
// A third of the experts on average, so that a token may have too few for its slots, or too many.
void fill_routes(Random& random, std::uint32_t position, std::span<float> row);

class Model {
 public:
  using Build = std::function<void(Model&)>;

  Model(const Build& build, Guard guard) : guard_(guard) { build(*this); }

  kit::Tensor input(std::uint32_t width, Fill fill = fill_normal);
  kit::Tensor ids(std::uint32_t bound);
  // Asks for a tensor that later ops use, too.
  kit::Tensor tap(kit::Tensor tensor) { return taps_.emplace_back(tensor); }

  npl_weight floats(std::uint32_t rows, const std::vector<float>& values);
  npl_weight vector(std::uint32_t length, float mean = 0, float deviation = 1);
  // Scaled so that a product is about as large as its input.
  npl_weight matrix(Format format, std::uint32_t rows, std::uint32_t columns);
  // Only the lowest and the highest level: rows of one, of the other, and of both in turn.
  npl_weight extreme_matrix(Format format, std::uint32_t rows, std::uint32_t columns);
  npl_weight rope_frequencies(std::uint32_t head_width);

  // Gives the tensors these ranges, and each matrix its `input_max`, as calibration would.
  void calibrate(const Ranges& ranges);

  Guard guard() const { return guard_; }
  const std::map<kit::Tensor, Fill>& inputs() const { return inputs_; }
  bool is_tap(kit::Tensor tensor) const;
  // A tap, or what no op uses.
  bool is_output(kit::Tensor tensor) const;

  kit::Graph graph;

 private:
  using Code = std::function<unsigned(std::size_t row, std::size_t column)>;

  npl_weight coded(Format format, std::uint32_t rows, std::uint32_t columns, const Code& code);
  npl_weight codebook(Format format, std::uint32_t rows, std::uint32_t columns, const Code& code);
  std::vector<std::int8_t> make_levels(Format format);
  std::vector<float> normals(std::size_t count, float mean, float deviation);
  template <class T>
  const T* constant(const char* name, const std::vector<T>& values);

  Guard guard_;
  Random random_{1};
  std::deque<GuardedBuffer> constants_;
  std::map<kit::Tensor, Fill> inputs_;
  std::vector<kit::Tensor> taps_;
};

}  // namespace nopal::conformance
