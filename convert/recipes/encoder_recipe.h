// How to convert a speech, vision or embedding model, which cannot generate its own calibration input. The recipes are
// listed in encoder_recipe.cpp.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "convert/sources/derived.h"
#include "host/runtime.h"
#include "models/cact/builder.h"
#include "models/cact/reader.h"
#include "models/cact/writer.h"
#include "support/reporter.h"

namespace nopal::convert {

// One output of a model.
struct Rows {
  std::size_t width;
  std::vector<float> values;
};

// A recipe is constructed from config.json alone, so an unsupported model is refused before its weights are downloaded.
class EncoderRecipe {
 public:
  virtual ~EncoderRecipe() = default;

  // Gives the tensors the names and shapes that the graphs use, and drops those that they do not.
  virtual void arrange(source::DerivedSource& source) const = 0;
  // All the model's graphs. Matmuls that share an input should be consecutive, so that they share a rotation.
  virtual std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const = 0;
  // True for a matrix that is too small to be worth quantizing, or too sensitive.
  virtual bool keeps_half_precision(const std::string& /*name*/) const { return false; }
  // Writes its blobs, such as a tokenizer, and returns the component's settings.
  virtual Json describe(const source::DerivedSource& source, cact::Writer& writer) const = 0;

  // Runs the model in `file`, all its graphs, on a bounded part of `input`, which is one file of the user's
  // calibration data, or on a built-in sample if that is empty. Two files of one model give outputs of the same shapes,
  // whose rows are compared by cosine. An input of the wrong kind is a kBadFile or kUnsupported error.
  virtual std::vector<Rows> run_sample(const host::Runtime& /*runtime*/, const cact::Reader& /*file*/,
                                       const Path& /*input*/, Reporter& /*reporter*/) const {
    return {};
  }

  std::string component;
  std::string text_encoding;  // of an input that is text, and not UTF-8
  bool runs_alone = true;     // if not, it has no sample to run, and keeps half precision
  unsigned default_bits = 6;  // of every code, when no size is asked for
};

// Writes the recipe's blobs, and returns the file's metadata, but for what the weights decide.
Json describe_encoder(const EncoderRecipe& recipe, const source::DerivedSource& source, const std::string& source_name,
                      cact::Writer& writer);

// Null unless the configuration is that of a speech or embedding model.
std::unique_ptr<EncoderRecipe> find_encoder_recipe(const Json& config, bool has_modules = false);
// Qwen3-Embedding has the configuration of a chat model, and only its sentence-transformers modules tell them apart.
std::unique_ptr<EncoderRecipe> find_encoder_recipe(const source::Source& source);

}  // namespace nopal::convert
