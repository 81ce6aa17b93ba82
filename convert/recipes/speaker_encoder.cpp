#include "convert/recipes/speaker_encoder.h"

#include "convert/recipes/lstm_arrangement.h"
#include "convert/recipes/speech_sample.h"
#include "models/speech/speakers/encoder.h"
#include "support/json.h"

namespace nopal::speech::speakers {
namespace {

class Recipe : public convert::EncoderRecipe {
 public:
  Recipe() {
    component = kComponent;
    default_bits = 8;
  }

  void arrange(source::DerivedSource& source) const override {
    arrange_lstm("lstm", kLayers, source);
    // Only training uses these.
    source.drop("similarity_weight");
    source.drop("similarity_bias");
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    std::vector<cact::Builder> all;
    all.push_back(EncoderGraph(lookup).graph);
    return all;
  }

  // Its inputs are powers, whose range is too wide for int8.
  bool keeps_half_precision(const std::string& name) const override { return name.ends_with("lstm.0.ih.weight"); }

  Json describe(const source::DerivedSource& /*source*/, cact::Writer& /*writer*/) const override {
    return Json::object();
  }

  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& reporter) const override {
    constexpr auto kClipSamples = static_cast<std::size_t>(kClipSeconds * kSampleRate);
    const std::vector<float> audio = exercise_audio(input, reporter);
    const Encoder encoder(runtime, file);
    std::vector<std::vector<float>> clips;
    for (std::size_t first = 0; first < audio.size(); first += kClipSamples) {
      clips.push_back(encoder.features(Samples(audio).subspan(first, std::min(kClipSamples, audio.size() - first))));
    }
    convert::Rows rows{kWidth};
    for (const Embedding& voice : encoder.embed(clips))
      rows.values.insert(rows.values.end(), voice.begin(), voice.end());
    return {rows};
  }
};

}  // namespace

std::unique_ptr<convert::EncoderRecipe> make_recipe() { return std::make_unique<Recipe>(); }

}  // namespace nopal::speech::speakers
