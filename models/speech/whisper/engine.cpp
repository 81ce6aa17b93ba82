#include "models/speech/whisper/engine.h"

#include <algorithm>
#include <numeric>

#include "plugin-api/kit/layout.h"
#include "support/error.h"

namespace nopal::speech::whisper {
namespace {

// The padding just after the audio depends on it most.
constexpr std::size_t kFreshPaddingFrames = 25;
// Every later window costs at least as much as the one whose padding is cached.
constexpr std::size_t kMaxSamplesBeforePadding = 2 * kSampleRate;

std::vector<std::int32_t> first_positions(std::size_t count) {
  std::vector<std::int32_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace

Engine::Engine(const Whisper& model)
    : model_(model),
      encode_(model.encode),
      memorize_(model.memorize),
      decode_(model.decode),
      encoder_state_(model.encoder.graph, model.encode.limits()),
      stem_rows_(std::size_t{kFrames} * model.shape.stem_width()) {
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    slots_.push_back({{model.memory, model.memorize.limits()}, {model.decoder.graph, model.decode.limits()}});
  }
  for (const kit::Tensor output : model.decode.outputs()) {
    outputs_.emplace_back(kit::max_rows(output, model.decode.limits()) * output->width);
  }
}

void Engine::encode(std::size_t index, Samples samples) {
  write_spectrogram(slots_[index], samples);
  encoder_state_.rewind(0);
  run_encoder(encoder_state_, first_positions(kFrames), slots_[index]);
  restrict_to(index, {0, kFrames});
}

void Engine::encode_with_cached_padding(std::size_t index, Samples samples) {
  Slot& slot = slots_[index];
  if (!padding_) cache_padding(slot, samples.first(std::min(samples.size(), kMaxSamplesBeforePadding)));
  write_spectrogram(slot, samples);
  const auto count = std::clamp<std::uint32_t>(slot.frames + kFreshPaddingFrames, padding_->first_frame, kFrames);
  slot.first_position = kFrames - count;
  encoder_state_.fork(padding_->encoder, kFrames - count);
  slot.memory.fork(padding_->memory, kFrames - count);
  run_encoder(encoder_state_, first_positions(count), slot);
  memorize(slot.memory, slot.encoded);
  share_memory(slot.text, slot);
}

void Engine::write_spectrogram(Slot& slot, Samples samples) {
  if (samples.size() > kMaxChunkSamples) fail(ErrorKind::kTooLong, "Whisper takes at most 30 seconds at once");
  model_.spectrogram.write(model_.encode.runtime().team(), samples, stem_rows_);
  slot.frames = std::max<std::size_t>(1, kit::ceil_div(samples.size(), kFrameSamples));
}

// The padding of a window with speech stands in for another's far better than that of a silent window does.
void Engine::cache_padding(Slot& slot, Samples samples) {
  write_spectrogram(slot, samples);
  const std::size_t width = model_.shape.stem_width();
  for (std::size_t frame = 0; frame < kFrames / 2; ++frame) {
    float* const row = &stem_rows_[frame * width];
    std::swap_ranges(row, row + width, &stem_rows_[(kFrames - 1 - frame) * width]);
  }
  std::vector<std::int32_t> positions = first_positions(kFrames);
  std::ranges::reverse(positions);
  Padding padding{{model_.encoder.graph, model_.encode.limits()},
                  {model_.memory, model_.memorize.limits()},
                  static_cast<std::uint32_t>(slot.frames + kFreshPaddingFrames)};
  run_encoder(padding.encoder, positions, slot);
  memorize(padding.memory, slot.encoded);
  padding_.emplace(std::move(padding));
}

void Engine::run_encoder(host::SequenceState& state, std::span<const std::int32_t> positions, Slot& slot) {
  const host::Step step{&state, static_cast<std::uint32_t>(positions.size()), 0};
  const void* const inputs[] = {stem_rows_.data(), positions.data()};
  slot.encoded.resize(positions.size() * model_.shape.width);
  void* const output = slot.encoded.data();
  encode_.run(host::Phase::kPrefill, {&step, 1}, inputs, {&output, 1});
}

void Engine::restrict_to(std::size_t index, FrameRange frames) {
  Slot& slot = slots_[index];
  const std::size_t width = model_.shape.width;
  slot.first_position = slot.memory.rewind(0);
  memorize(slot.memory, encoded(index).subspan(frames.first * width, (frames.end - frames.first) * width));
  share_memory(slot.text, slot);
}

void Engine::memorize(host::SequenceState& memory, std::span<const float> encoded) {
  while (!encoded.empty()) {
    const auto count = std::min<std::uint32_t>(encoded.size() / model_.shape.width, model_.memorize.limits().tokens);
    const host::Step step{&memory, count, 0};
    const void* const input = encoded.data();
    memorize_.run(host::Phase::kPrefill, {&step, 1}, {&input, 1}, {});
    encoded = encoded.subspan(std::size_t{count} * model_.shape.width);
  }
}

void Engine::share_memory(host::SequenceState& text, const Slot& slot) const {
  for (const npl_state& written : model_.memory.states()) {
    text.share(*model_.decoder.memories[written.id], slot.memory, written);
  }
}

void Engine::read(std::size_t index, Tokens context, Tokens tokens) {
  Slot& slot = slots_[index];
  slot.attention.reset(model_.generation.aligned.size(), slot.frames);
  std::vector<Token> all(context.begin(), context.end());
  all.insert(all.end(), tokens.begin(), tokens.end());
  for (std::uint32_t done = slot.text.rewind(0); done < all.size(); done = slot.text.position()) {
    const auto count = std::min(static_cast<std::uint32_t>(all.size()) - done, model_.decode.limits().tokens);
    const host::Step step{&slot.text, count, done + count == all.size() ? 1U : 0U};
    run(host::Phase::kPrefill, {&step, 1}, Tokens(all).subspan(done, count));
    for (std::size_t row = 0; row < count; ++row) {
      if (done + row >= context.size()) record_attention(index, row);
    }
  }
}

void Engine::advance(std::span<const std::size_t> slots, Tokens tokens) {
  std::vector<host::Step> steps;
  for (const std::size_t slot : slots) steps.push_back({&slots_[slot].text, 1, 1});
  run(host::Phase::kDecode, steps, tokens);
  for (std::size_t row = 0; row < slots.size(); ++row) record_attention(slots[row], row);
}

void Engine::start_beams(std::size_t slot, std::size_t count) {
  while (beams_.size() < count) beams_.push_back({{model_.decoder.graph, model_.decode.limits()}});
  for (BeamCache& beam : beams_) {
    beam.tokens.clear();
    share_memory(beam.state, slots_[slot]);
  }
}

// Caches are not copied. A text takes the free one that shares most with it, and reads the few tokens that differ.
std::vector<Engine::BeamCache*> Engine::assign_caches(std::span<const std::vector<Token>> texts) {
  std::vector<BeamCache*> free, assigned;
  for (BeamCache& beam : beams_) free.push_back(&beam);
  for (const std::vector<Token>& text : texts) {
    const Tokens known = Tokens(text).first(text.size() - 1);
    const auto shared = [&](const BeamCache* beam) {
      return static_cast<std::uint32_t>(std::ranges::mismatch(known, beam->tokens).in1 - known.begin());
    };
    const auto best = std::ranges::max_element(free, {}, shared);
    BeamCache& beam = *assigned.emplace_back(*best);
    free.erase(best);
    for (std::uint32_t done = beam.state.rewind(shared(&beam)); done < known.size(); done = beam.state.position()) {
      const auto count = std::min(static_cast<std::uint32_t>(known.size()) - done, model_.decode.limits().tokens);
      run(host::Phase::kPrefill, std::array{host::Step{&beam.state, count, 0}}, known.subspan(done, count));
    }
    beam.tokens = text;
  }
  return assigned;
}

void Engine::read_beams(std::span<const std::vector<Token>> texts,
                        const std::function<void(std::size_t, std::span<float>)>& on_logits) {
  const std::vector<BeamCache*> caches = assign_caches(texts);
  for (std::size_t first = 0; first < texts.size(); first += kSlots) {
    std::vector<host::Step> steps;
    std::vector<Token> tokens;
    for (std::size_t i = first; i < std::min<std::size_t>(first + kSlots, texts.size()); ++i) {
      steps.push_back({&caches[i]->state, 1, 1});
      tokens.push_back(texts[i].back());
    }
    run(host::Phase::kDecode, steps, tokens);
    for (std::size_t n = 0; n < steps.size(); ++n) on_logits(first + n, logits(n));
  }
}

std::span<float> Engine::logits(std::size_t n) {
  return std::span(outputs_[0]).subspan(n * model_.shape.vocabulary, model_.shape.vocabulary);
}

std::vector<const host::Backend*> Engine::backends() const {
  std::vector<const host::Backend*> all;
  for (const host::Executor* executor : {&encode_, &memorize_, &decode_}) {
    for (const host::Backend* backend : executor->backends_used()) {
      if (std::ranges::count(all, backend) == 0) all.push_back(backend);
    }
  }
  return all;
}

void Engine::run(host::Phase phase, std::span<const host::Step> steps, Tokens tokens) {
  std::vector<std::uint32_t> positions;
  for (const host::Step& step : steps) {
    for (std::uint32_t i = 0; i < step.tokens; ++i) positions.push_back(step.state->position() + i);
  }
  // Plugins trust these ids.
  if (std::ranges::max(positions) >= model_.shape.text_positions) {
    fail(ErrorKind::kTooLong, "the text is longer than Whisper's {} tokens", model_.shape.text_positions);
  }
  const void* const inputs[] = {tokens.data(), positions.data()};
  std::vector<void*> outputs;
  outputs.reserve(outputs_.size());
  for (std::vector<float>& output : outputs_) outputs.push_back(output.data());
  decode_.run(phase, steps, inputs, outputs);
}

void Engine::record_attention(std::size_t slot, std::size_t row) {
  const std::size_t first = slots_[slot].first_position;
  for (std::size_t output = 1; output < outputs_.size(); ++output) {
    const std::size_t width = model_.decode.outputs()[output]->width;
    for (std::size_t head = 0; head < width; head += kFrames) {
      slots_[slot].attention.append(std::span(outputs_[output]).subspan(row * width + head + first, kFrames - first));
    }
  }
}

}  // namespace nopal::speech::whisper
