#include "models/speech/parakeet/parakeet.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "models/speech/parakeet/cache_aware_stream.h"
#include "models/speech/parakeet/streaming.h"
#include "support/json.h"

namespace nopal::speech::parakeet {
namespace {

// Places of the spectrogram in a step. At least the most bands.
constexpr std::uint32_t kSubsamplingRows = 1024;

// No file of the model lists them. Version 3 is the one whose vocabulary has both Cyrillic and Greek.
std::vector<std::string_view> known_languages(const text::Tokenizer& tokenizer) {
  if (!tokenizer.find("ж") || !tokenizer.find("λ")) return {"en"};
  return {"bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it",
          "lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"};
}

class ParakeetRecognizer : public Recognizer {
 public:
  explicit ParakeetRecognizer(const Parakeet& model) : engine_(model), streaming_(engine_), cache_aware_(engine_) {}

  // One chunk already has rows enough to share the cost of reading the weights.
  std::size_t batch() const override { return 1; }

  std::vector<std::vector<Segment>> transcribe(std::span<const Samples> chunks, Reporter& reporter) override {
    std::vector<std::vector<Segment>> results;
    for (const Samples chunk : chunks) {
      reporter.progress("decoding", 0, 1);
      const std::size_t frames = engine_.encode(chunk);
      const std::vector<Emission> emissions = Decoder(engine_).decode(frames);
      const double seconds = static_cast<double>(chunk.size()) / kSampleRate;
      results.push_back(make_segments(decode_words(engine_.model().tokenizer, emissions, seconds)));
    }
    return results;
  }

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter) override {
    if (engine_.model().shape.encoder.is_cache_aware()) return cache_aware_.transcribe_live(fresh, is_end, reporter);
    return streaming_.transcribe_live(fresh, is_end, reporter);
  }

  std::span<const float> encode(Samples samples) override {
    return engine_.encode(samples) > 0 ? engine_.encoded() : std::span<const float>();
  }

  std::string language() const override { return {}; }
  std::vector<const host::Backend*> backends() const override { return engine_.backends(); }

 private:
  Engine engine_;
  StreamingDecoder streaming_;
  CacheAwareStream cache_aware_;
};

}  // namespace

Parakeet::Parakeet(const host::Runtime& runtime, const cact::Component& component)
    : shape({JsonFields(component.settings(), component.file_name()).at("config"), component.file_name()}),
      tokenizer(component.blob("tokenizer")),
      spectrogram(shape.encoder) {
  parts_.emplace_back(runtime, first_subsampling(shape, component.lookup()), kSubsamplingRows);
  parts_.emplace_back(runtime, second_subsampling(shape, component.lookup()), kSubsamplingRows);
  parts_.emplace_back(runtime, conformer(shape, component.lookup(), component.cache_type()), kFrames);
  if (!shape.transducer) return;
  parts_.emplace_back(runtime, predictor(shape, component.lookup()), 1);
  parts_.emplace_back(runtime, joint(shape, component.lookup()), 1);
}

std::unique_ptr<Recognizer> Parakeet::start(const Options& options) const {
  if (options.translate) fail(ErrorKind::kUnsupported, "Parakeet cannot translate; use a Whisper model");
  if (!options.vocabulary.empty()) fail(ErrorKind::kUnsupported, "Parakeet takes no vocabulary; use a Whisper model");
  if (options.beam_size > 1) fail(ErrorKind::kUnsupported, "Parakeet has no beam search; use a Whisper model");
  // The model cannot be told the language, but a client that names one which it knows gets what it asked for.
  if (const auto known = known_languages(tokenizer);
      !options.language.empty() && std::ranges::count(known, options.language) == 0) {
    fail(ErrorKind::kUnsupported, "\"{:.40}\" is not one of this model's languages: {}; leave it out, or use Whisper",
         options.language, fmt::join(known, ", "));
  }
  return std::make_unique<ParakeetRecognizer>(*this);
}

std::vector<const host::Program*> Parakeet::programs() const {
  std::vector<const host::Program*> all;
  all.reserve(parts_.size());
  for (const PlacedNetwork& part : parts_) all.push_back(&part.program);
  return all;
}

}  // namespace nopal::speech::parakeet
