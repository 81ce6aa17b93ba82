#include "models/speech/pipeline/silero.h"

#include <algorithm>
#include <cstring>

#include "models/speech/pipeline/silero_file.h"
#include "models/speech/pipeline/spectrum.h"
#include "plugin-api/kit/half.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/weights.h"
#include "support/json.h"

namespace nopal::speech {
namespace {

// As shrink_silero.py packs them.
std::vector<float> unpack_blocks(std::string_view bytes) {
  constexpr std::size_t kBlock = 32, kBits = 11, kBlockBytes = sizeof(kit::Half) + kBlock * kBits / 8;
  std::vector<float> values;
  for (; !bytes.empty(); bytes.remove_prefix(kBlockBytes)) {
    kit::Half step = 0;
    std::memcpy(&step, bytes.data(), sizeof step);
    for (std::size_t bit = 8 * sizeof step; bit < 8 * kBlockBytes; bit += kBits) {
      std::int32_t word = 0;  // the four bytes that end with the count's last
      const std::size_t end = (bit + kBits + 7) / 8;
      std::memcpy(&word, bytes.data() + end - sizeof word, sizeof word);
      const std::int32_t count = (word >> (bit + 32 - 8 * end)) & ((1 << kBits) - 1);
      values.push_back(kit::from_half(step) * static_cast<float>(count - (1 << (kBits - 1))));
    }
  }
  return values;
}

// The build has checked the file's hash, so it is trusted.
std::vector<float> stored(const std::string& name) {
  const std::string_view file = silero_file();
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, file.data(), sizeof(header_bytes));
  static const Json header = parse_json(file.substr(sizeof(header_bytes), header_bytes), "Silero's weights");
  const Json& range = header.at(name).at("data_offsets");
  const std::size_t begin = range[0], end = range[1];
  const std::string_view bytes = file.substr(sizeof(header_bytes) + header_bytes + begin, end - begin);
  if (header.at(name).at("dtype") == "BLOCKS") return unpack_blocks(bytes);
  const bool is_half = header.at(name).at("dtype") == "F16";
  std::vector<float> values((end - begin) / (is_half ? sizeof(kit::Half) : sizeof(float)));
  std::vector<kit::Half> halves(is_half ? values.size() : 0);
  std::memcpy(is_half ? static_cast<void*>(halves.data()) : values.data(), bytes.data(), bytes.size());
  std::ranges::transform(halves, values.begin(), kit::from_half);
  return values;
}

}  // namespace

struct Silero::Convolution {
  std::string name;
  std::uint32_t inputs;
  std::uint32_t outputs;
  std::uint32_t stride;
};

Silero::Silero() {
  build_encoder();
  build_lstm();
}

void Silero::build_encoder() {
  const Convolution layers[] = {
      {"conv1", kBins, 128, 1}, {"conv2", 128, 64, 2}, {"conv3", 64, 64, 2}, {"conv4", 64, kHidden, 1}};
  encoder.begin_layer("voice.0");
  kit::Tensor x = encoder.input("spectra", NPL_F32, kSpectra * kBins);
  for (const Convolution& layer : layers) x = encoder.activation(NPL_RELU, convolve(x, layer));
  const npl_weight offsets = bias("lstm_cell.bias_ih");
  gates = encoder.matmul(x, matrix(stored("lstm_cell.weight_ih"), kGates), &offsets);
}

// A row holds at most four positions, one after another. So each position of the result is a matmul of its own, over
// the taps that do not fall on padding.
kit::Tensor Silero::convolve(kit::Tensor x, const Convolution& layer) {
  const std::vector<float> taps = stored(layer.name + ".weight");  // [output][input][tap]
  // Of the three taps, a layer that has only one place to be keeps those from the middle one on.
  const std::size_t kept = taps.size() / layer.outputs / layer.inputs, middle = kept == 3 ? 1 : 0;
  const npl_weight offsets = bias(layer.name + ".bias");
  const std::uint32_t positions = x->width / layer.inputs;
  kit::Tensor y = nullptr;
  for (std::uint32_t centre = 0; centre < positions; centre += layer.stride) {
    const std::uint32_t first = std::max(centre, 1U) - 1, end = std::min(centre + 2, positions);
    std::vector<float> values;
    for (std::uint32_t output = 0; output < layer.outputs; ++output) {
      for (std::uint32_t position = first; position < end; ++position) {
        for (std::uint32_t input = 0; input < layer.inputs; ++input) {
          values.push_back(taps[(output * layer.inputs + input) * kept + position + middle - centre]);
        }
      }
    }
    const std::uint32_t width = (end - first) * layer.inputs;
    const kit::Tensor seen = width == x->width ? x : encoder.slice(x, first * layer.inputs, width);
    const kit::Tensor part = encoder.matmul(seen, matrix(values, layer.outputs), &offsets);
    y = y == nullptr ? part : encoder.concat(y, part);
  }
  return y;
}

void Silero::build_lstm() {
  lstm.begin_layer("voice.1");
  const kit::Tensor hidden = lstm.input("hidden", NPL_F32, kHidden), share = lstm.input("gates", NPL_F32, kGates),
                    cell = lstm.input("cell", NPL_F32, kHidden);
  const npl_weight offsets = bias("lstm_cell.bias_hh"), last_offset = bias("final_conv.bias");
  const kit::Tensor all = lstm.add(lstm.matmul(hidden, matrix(stored("lstm_cell.weight_hh"), kGates), &offsets), share);
  const auto gate = [&](std::uint32_t index) { return lstm.slice(all, index * kHidden, kHidden); };
  const kit::Tensor input = gate(0), forget = gate(1), candidate = gate(2), output = gate(3);

  const kit::Tensor kept = lstm.activation(NPL_SIGMOID, forget, cell);
  const kit::Tensor next_cell =
      lstm.add(kept, lstm.activation(NPL_SIGMOID, input, lstm.activation(NPL_TANH, candidate)));
  const kit::Tensor next_hidden = lstm.activation(NPL_SIGMOID, output, lstm.activation(NPL_TANH, next_cell));
  const kit::Tensor logit =
      lstm.matmul(lstm.activation(NPL_RELU, next_hidden), matrix(stored("final_conv.weight"), 1), &last_offset);
  lstm_outputs = {next_hidden, next_cell, lstm.activation(NPL_SIGMOID, logit)};
}

npl_weight Silero::matrix(const std::vector<float>& values, std::uint32_t rows) {
  const auto columns = static_cast<std::uint32_t>(values.size() / rows);
  std::vector<std::byte>& packed = matrices_.emplace_back(kit::weight_bytes(NPL_F16, 0, rows, columns));
  for (std::size_t row = 0; row < rows; ++row) kit::write_halves(packed.data(), columns, row, &values[row * columns]);
  return {sizeof(npl_weight), "matrix", NPL_F16, rows, columns, 0, packed.data(), packed.size()};
}

npl_weight Silero::bias(const std::string& name) {
  const std::vector<float>& values = biases_.emplace_back(stored(name));
  const auto length = static_cast<std::uint32_t>(values.size());
  return {sizeof(npl_weight), "bias", NPL_F32, 1, length, 0, values.data(), length * sizeof(float)};
}

}  // namespace nopal::speech
