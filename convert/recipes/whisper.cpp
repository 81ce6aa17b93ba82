#include "convert/recipes/whisper.h"

#include <numeric>

#include "convert/recipes/speech_sample.h"
#include "models/speech/whisper/search.h"
#include "support/json.h"
#include "text/tokenizer/tokenizer_compiler.h"

namespace nopal::speech::whisper {
namespace {

// The decoder is checked on this text, whatever the audio says.
constexpr const char* kCheckText = " In the morning we walked down to the river, and counted 27 boats. Ça va? 你好。";

// From [output][input][tap] to rows of [tap][input], each followed by its bias if there are any.
std::vector<float> by_taps(std::span<const float> kernel, std::size_t inputs, std::span<const float> biases = {}) {
  std::vector<float> rows;
  for (std::size_t output = 0; output < kernel.size() / (inputs * kTaps); ++output) {
    for (std::size_t tap = 0; tap < kTaps; ++tap) {
      for (std::size_t input = 0; input < inputs; ++input)
        rows.push_back(kernel[(output * inputs + input) * kTaps + tap]);
    }
    if (!biases.empty()) rows.push_back(biases[output]);
  }
  return rows;
}

// Adding a constant to all logits changes nothing, so it must not count towards a cosine.
void append_centred(std::span<const float> logits, std::vector<float>& rows) {
  const auto mean =
      static_cast<float>(std::accumulate(logits.begin(), logits.end(), 0.0) / static_cast<double>(logits.size()));
  for (const float logit : logits) rows.push_back(logit - mean);
}

class Recipe : public convert::EncoderRecipe {
 public:
  explicit Recipe(const JsonFields& config) : shape_(config) { component = kComponent; }

  void arrange(source::DerivedSource& source) const override {
    const std::int64_t width = shape_.width, bands = shape_.bands;
    const std::string stem = kStemModule, strided = kStridedModule;
    source.define(stem + ".weight", {width, shape_.patch_width()}, [=, &source] {
      return by_taps(source.original(stem + ".weight", {width, bands, kTaps}), bands,
                     source.original(stem + ".bias", {width}));
    });
    source.define(strided + ".weight", {width, kTaps * width},
                  [=, &source] { return by_taps(source.original(strided + ".weight", {width, width, kTaps}), width); });
    source.drop(stem + ".bias");
    source.drop("proj_out.weight");
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    std::vector<cact::Builder> all;
    all.push_back(EncoderGraph(shape_, lookup, NPL_F16).graph);
    all.push_back(memory_graph(shape_, lookup, NPL_F16));
    all.push_back(DecoderGraph(shape_, lookup, NPL_F16, {}).graph);
    return all;
  }

  bool keeps_half_precision(const std::string& name) const override {
    return name.ends_with("embed_positions.weight") || name.ends_with("conv1.weight");
  }

  Json describe(const source::DerivedSource& source, cact::Writer& writer) const override {
    writer.add_blob(component + "/tokenizer", text::compile_tokenizer(source.tokenizer_json()));
    Json generation = Json::object();
    for (const char* key : {"suppress_tokens", "begin_suppress_tokens", "alignment_heads", "is_multilingual",
                            "language", "task", "forced_decoder_ids"}) {
      generation[key] = source.generation_config().value(key, source.config().value(key, Json()));
    }
    return {{"config", source.config()}, {"generation", generation}};
  }

  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& reporter) const override {
    const std::vector<float> audio = exercise_audio(input, reporter);
    const Whisper model(runtime, {file, component});
    Search search(model, {});
    Hypothesis hypothesis = search.encode(0, audio);
    // The decoder is calibrated on its own transcript.
    if (!input.empty()) search.complete({&hypothesis, 1}, 0, false, reporter);

    Engine& engine = search.engine();
    const std::span encoded = engine.encoded_without_padding(0);
    std::vector<convert::Rows> outputs{{shape_.width, {encoded.begin(), encoded.end()}}, {shape_.vocabulary}};
    engine.read(0, {}, search.start_tokens(hypothesis.language));
    constexpr std::size_t kLane = 0;
    for (const Token token : model.tokenizer.encode(kCheckText)) {
      append_centred(engine.logits(0), outputs[1].values);
      if (token >= model.generation.end || engine.max_text_tokens(kLane) == 0) break;
      engine.advance({&kLane, 1}, {&token, 1});
    }
    return outputs;
  }

 private:
  Shape shape_;
};

}  // namespace

std::unique_ptr<convert::EncoderRecipe> read_recipe(const JsonFields& config) {
  return std::make_unique<Recipe>(config);
}

}  // namespace nopal::speech::whisper
