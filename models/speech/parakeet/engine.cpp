#include "models/speech/parakeet/engine.h"

#include <algorithm>

#include "support/error.h"

namespace nopal::speech::parakeet {

Engine::Engine(const Parakeet& model) : model_(model) {
  for (const PlacedNetwork& part : model.parts()) runners_.emplace_back(part);
}

std::size_t Engine::encode(Samples samples) {
  if (samples.size() > kMaxChunkSamples) fail(ErrorKind::kTooLong, "Parakeet takes at most 30 seconds at once");
  const Image image = subsample(samples);
  // Causal padding can add one frame to a full window.
  const std::size_t frames = std::min<std::size_t>(image.times, kFrames);
  if (frames > 0) encode_frames(std::span(image.values).first(frames * model_.shape.encoder.frame_width()), false);
  return frames;
}

Image Engine::subsample(Samples samples) {
  const Image spectrogram = model_.spectrogram.measure(model_.parts()[0].program.runtime().team(), samples);
  if (spectrogram.times == 0) return {};
  return subsample(Parakeet::kSecondSubsampling, subsample(Parakeet::kFirstSubsampling, make_patches(spectrogram)));
}

void Engine::encode_frames(std::span<const float> frames, bool continues) {
  const Shape::Encoder& shape = model_.shape.encoder;
  const std::size_t count = frames.size() / shape.frame_width();
  encoded_.resize(count * shape.width);
  headed_.resize(count * output_width(Parakeet::kConformer));
  if (!shape.is_cache_aware())
    return run(Parakeet::kConformer, count, {frames.data()}, {encoded_.data(), headed_.data()});
  const std::vector<float> mask = chunk_mask(continues ? frames_cached() : 0, count);
  run(Parakeet::kConformer, count, {frames.data(), mask.data()}, {encoded_.data(), headed_.data()}, continues);
}

// A frame sees its own chunk, and the left context of that.
std::vector<float> Engine::chunk_mask(std::size_t first, std::size_t count) const {
  constexpr float kMasked = -1e4F;  // finite in half precision too
  const Shape::Encoder& shape = model_.shape.encoder;
  std::vector<float> mask(count * kDistances, kMasked);
  for (std::size_t row = 0; row < count; ++row) {
    const std::size_t before = (first + row) % shape.chunk_frames + shape.left_frames;
    std::fill_n(&mask[row * kDistances + kFrames - 1 - before], shape.left_frames + shape.chunk_frames, 0.0F);
  }
  return mask;
}

Prediction Engine::predict(const Prediction& before, text::Token token) {
  const Shape::Transducer& transducer = model_.shape.transducer.value();
  const std::vector<float> zeros(transducer.memory_width());
  Prediction after{std::vector<float>(transducer.width), zeros};
  run(Parakeet::kPredictor, 1, {&token, (before.memory.empty() ? zeros : before.memory).data()},
      {after.values.data(), after.memory.data()});
  return after;
}

std::span<const float> Engine::logits(std::size_t frame, const Prediction& prediction) {
  const std::size_t width = output_width(Parakeet::kConformer);
  const std::span row = headed().subspan(frame * width, width);
  if (!model_.shape.transducer) return row;
  logits_.resize(output_width(Parakeet::kJoint));
  run(Parakeet::kJoint, 1, {row.data(), prediction.values.data()}, {logits_.data()});
  return logits_;
}

std::vector<const host::Backend*> Engine::backends() const {
  std::vector<const host::Backend*> all;
  for (const Runner& runner : runners_) {
    std::ranges::copy_if(runner.executor.backends_used(), std::back_inserter(all),
                         [&](const host::Backend* backend) { return std::ranges::count(all, backend) == 0; });
  }
  return all;
}

void Engine::run(Parakeet::Part part, std::size_t rows, std::initializer_list<const void*> inputs,
                 std::initializer_list<void*> outputs, bool continues) {
  Runner& runner = runners_[part];
  if (!continues) runner.state.rewind(0);
  const host::Step step{&runner.state, static_cast<std::uint32_t>(rows), 0};
  runner.executor.run(part >= Parakeet::kPredictor ? host::Phase::kDecode : host::Phase::kPrefill, {&step, 1}, inputs,
                      outputs);
}

Image Engine::subsample(Parakeet::Part part, const Image& image) {
  Image result = image.convolved(output_width(part));
  result.values.resize(result.times * result.bands * result.channels);
  const std::size_t times_a_step = model_.parts()[part].program.limits().tokens / result.bands;
  std::vector<float> rows;
  for (std::size_t first = 0; first < result.times; first += times_a_step) {
    const std::size_t end = std::min(result.times, first + times_a_step);
    rows.clear();
    for (std::size_t time = first; time < end; ++time) append_neighbourhoods(image, time, rows);
    run(part, (end - first) * result.bands, {rows.data()}, {&result.values[first * result.bands * result.channels]});
  }
  return result;
}

}  // namespace nopal::speech::parakeet
