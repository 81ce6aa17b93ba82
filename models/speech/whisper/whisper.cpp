#include "models/speech/whisper/whisper.h"

#include "models/speech/whisper/streaming.h"
#include "models/speech/whisper/transcriber.h"
#include "support/json.h"

namespace nopal::speech::whisper {
namespace {

constexpr std::uint32_t kStepTokens = 24;
// Cross-attention keys and values are computed in parts, so that the scratch memory fits the CPU's cache.
constexpr std::uint32_t kMemoryStepFrames = 120;

JsonFields section(const cact::Component& component, const char* key) {
  return {JsonFields(component.settings(), component.file_name()).at(key), component.file_name()};
}

class WhisperRecognizer : public Recognizer {
 public:
  WhisperRecognizer(const Whisper& model, const Options& options) : search_(model, options), streaming_(search_) {}

  std::size_t batch() const override { return kSlots; }

  std::vector<std::vector<Segment>> transcribe(std::span<const Samples> chunks, Reporter& reporter) override {
    std::vector<std::vector<Segment>> results;
    for (std::size_t first = 0; first < chunks.size(); first += kSlots) {
      const auto some = chunks.subspan(first, std::min<std::size_t>(kSlots, chunks.size() - first));
      std::ranges::move(transcribe_chunks(search_, some, reporter), std::back_inserter(results));
    }
    return results;
  }

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter) override {
    return streaming_.transcribe_live(fresh, is_end, reporter);
  }

  std::span<const float> encode(Samples samples) override {
    search_.engine().encode(0, samples);
    return search_.engine().encoded_without_padding(0);
  }

  std::string language() const override { return search_.language(); }
  void add_language_evidence(const Segment& segment) override { search_.add_language_evidence(segment); }
  bool translates() const override { return search_.translates(); }
  void warn_about_options(Reporter& reporter) const override { search_.warn_about_options(reporter); }
  std::vector<const host::Backend*> backends() const override { return search_.engine().backends(); }

 private:
  Search search_;
  StreamingDecoder streaming_;
};

}  // namespace

Whisper::Whisper(const host::Runtime& runtime, const cact::Component& component)
    : shape(section(component, "config")),
      tokenizer(component.blob("tokenizer")),
      generation(shape, section(component, "generation"), tokenizer),
      spectrogram(shape),
      encoder(shape, component.lookup(), component.cache_type()),
      memory(memory_graph(shape, component.lookup(), component.cache_type())),
      decoder(shape, component.lookup(), component.cache_type(), generation.aligned),
      encode(runtime, encoder.graph, {encoder.output}, kit::make_limits(kFrames, 1, 1, kFrames)),
      // These two share states, whose type therefore cannot be left to either's backends.
      memorize(runtime, memory.ops(), {}, kit::make_limits(kMemoryStepFrames, 1, 1, kFrames)),
      decode(runtime, decoder.graph.ops(), decoder.outputs, kit::make_limits(kStepTokens, kSlots, kSlots, kFrames)) {}

std::unique_ptr<Recognizer> Whisper::start(const Options& options) const {
  return std::make_unique<WhisperRecognizer>(*this, options);
}

}  // namespace nopal::speech::whisper
