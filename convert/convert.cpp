#include "convert/convert.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "convert/encoder_conversion.h"
#include "convert/generation.h"
#include "convert/join.h"
#include "convert/quantize/quality.h"
#include "convert/quantize/quantize.h"
#include "convert/quantize/quick.h"
#include "convert/recipes/gemma4_audio.h"
#include "convert/recipes/grouped_import.h"
#include "convert/recipes/integer_import.h"
#include "convert/recipes/language.h"
#include "convert/recipes/vision.h"
#include "media/image/image.h"
#include "support/checksum.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

// Quantization raises the KL divergence about three times as much on images as on text, where 5 bits are about enough.
constexpr double kDefaultBitsWithImages = 6;

void check_options(const Path& source, const Path& output, const Options& options) {
  const bool is_quantized_size = options.bits >= 1 && options.bits <= 8;
  if (options.bits && !is_quantized_size && options.bits != kHalfPrecisionBits) {
    fail(ErrorKind::kInvalidArgument, "bits must be from 1 to 8, or 16, not {}", *options.bits);
  }
  if (options.quick && !options.calibration.empty())
    fail(ErrorKind::kInvalidArgument, "a quick conversion uses its own text; leave out either quick or calibration");
  if (std::error_code ignored; std::filesystem::equivalent(source, output, ignored)) {
    fail(ErrorKind::kInvalidArgument, "{} is the source; choose another name for the output", output.string());
  }
}

// Refuses a ruined model. Returns a patch for the metadata of any other.
Json check_quality(const Quality& quality, const char* calibration, const Options& options) {
  if (!std::isfinite(quality.kl))
    fail(ErrorKind::kBadFile, "the model's outputs are not finite numbers, so it cannot be converted");
  if (quality.kl > cact::kMaxKl && !options.force) {
    fail(ErrorKind::kUnsupported,
         "at {} the model is ruined: its KL divergence from the source is {:.2f} (the limit is {}), and "
         "it picks the same token {:.0f}% of the time; ask for more bits, or use --force to keep it anyway",
         options.bits ? fmt::format("{} bits a weight", *options.bits) : "its default size", quality.kl, cact::kMaxKl,
         100 * quality.top1);
  }
  return {{"target", options.target == Target::kNpu ? "npu" : "cpu"},
          {"method", options.quick ? "quick" : "thorough"},
          {"converter", kConverterVersion},
          {"calibration", calibration},
          {"quality", {{"kl", std::max(quality.kl, 0.0)}, {"top1", quality.top1}}},
          {"components", {{language::kComponent, {{"measured_keys", true}}}}}};
}

// Everything that a checkpoint depends on. A vision encoder's checksum stands for the images that calibrated it.
std::uint64_t checkpoint_key(const language::ModelFile& half, const Options& options, Windows own_text) {
  const std::string settings =
      fmt::format("{} {} {}", kConverterVersion, options.bits.value_or(0), options.target == Target::kNpu);
  return checksum(std::as_bytes(std::span<const text::Token>(joined(own_text).tokens)),
                  checksum(settings) ^ half.reader().header().checksum);
}

// If the calibration files are images, they go into the prompts, and the model still writes its own text.
void quantize_language(const host::Runtime& runtime, const language::ModelFile& half, const Options& options,
                       std::span<const Path> images, const Path& output_path, File& output, Reporter& reporter) {
  std::optional<ImagePrompts> image_prompts;
  if (options.calibration.empty() || !images.empty()) image_prompts.emplace(runtime, half, images, reporter);
  Corpus corpus = image_prompts ? Corpus({}) : read_corpus(half, options.calibration, options.encoding, reporter);
  const Checkpoints checkpoints(output_path, checkpoint_key(half, options, corpus.calibration));
  if (image_prompts) corpus = generate_corpus(runtime, half, *image_prompts, checkpoints, reporter);
  QuantizedModel model =
      quantize(runtime, half, corpus.calibration, options, output_path.parent_path(), checkpoints, reporter);
  RangeRecorder ranges(runtime.team());
  record_ranges(runtime, model, corpus.calibration, ranges, reporter);
  const Quality quality = measure_quality(runtime, half, model, corpus.check, ranges, reporter);
  model.replace(ranges.blob(language::kComponent));
  Json metadata = half.reader().metadata();
  metadata.merge_patch(check_quality(quality, image_prompts ? "generated" : "text", options));
  model.write(half.reader(), output, metadata);
}

void require_finite(bool is_finite) {
  if (!is_finite) fail(ErrorKind::kUnsupported, "the model overflows at half precision, so it cannot be converted");
}

bool is_mostly_images(const std::vector<Path>& files) {
  return 2 * std::ranges::count_if(files, vision::is_image) > std::ssize(files);
}

// Writes a model at half precision.
using Import = std::function<void(File&)>;

struct Conversion {
  const host::Runtime& runtime;
  const Path& source_path;
  const std::string& source_name;
  Options options;
  Path output_path;  // absolute
  Reporter& reporter;
  const FitConfidence& fit_confidence;

  // Temporary files go beside the output, because the system's folder for them may be in memory.
  Path temporary_folder() const { return output_path.parent_path(); }

  std::unique_ptr<source::Source> open() const {
    std::unique_ptr<source::Source> source = source::open_source(source_path);
    return options.lora.empty() ? std::move(source) : source::with_lora(std::move(source), options.lora);
  }

  // Imports straight into `output` at 16 bits, and otherwise into a temporary file.
  std::unique_ptr<cact::Reader> at_half_precision(const Import& import, File& output) const {
    std::optional<File> temporary;
    File& file = is_quantized() ? temporary.emplace(File::temporary(temporary_folder())) : output;
    import(file);
    return std::make_unique<cact::Reader>(file);
  }

  // Returns the files that calibrated it.
  std::vector<Path> convert_encoder(std::unique_ptr<source::Source> source, const EncoderRecipe& recipe,
                                    File& output) const {
    const auto import = [&](File& file) { import_encoder(recipe, std::move(source), source_name, file, reporter); };
    if (!recipe.runs_alone) {
      if (options.bits && is_quantized())
        fail(ErrorKind::kInvalidArgument, "an assistant keeps half precision; leave out bits");
      import(output);
      return {};
    }
    const std::unique_ptr<cact::Reader> imported = at_half_precision(import, output);
    const cact::Reader& half = *imported;
    require_finite(has_finite_outputs(runtime, recipe, half));
    if (!is_quantized()) return {};
    std::vector<Path> inputs = choose_inputs(runtime, recipe, half, options.calibration, reporter);
    quantize_encoder(runtime, recipe, half, inputs, options, temporary_folder(), output, reporter);
    return inputs;
  }

  // A quick conversion quantizes while it imports.
  void import(std::unique_ptr<source::Source> source, File& output) const {
    const auto quantize = [&](const LanguageSource& imported, cact::Writer& writer) {
      const double bits = options.bits.value_or(default_quick_bits(imported.tensors.parameters()));
      return check_quality(quantize_quickly(runtime, imported, bits, options.target, writer, reporter), "built-in",
                           options);
    };
    import_language(std::move(source), source_name, output, reporter, is_quick() ? WriteWeights(quantize) : nullptr);
  }

  void convert_language(const Import& import, std::span<const Path> images, File& output) const {
    if (is_quick()) return import(output);
    const language::ModelFile half(at_half_precision(import, output));
    require_finite(has_finite_outputs(runtime, half));
    if (is_quantized()) quantize_language(runtime, half, options, images, output_path, output, reporter);
  }

  void copy(std::unique_ptr<source::Source> source, decltype(import_integers) write, File& output) const {
    import_language(
        std::move(source), source_name, output, reporter,
        [&](const LanguageSource& imported, cact::Writer& writer) { return write(imported, writer, reporter); });
  }

  void convert_exactly(std::unique_ptr<source::Source> source, File& output) const {
    if (options.bits || !options.calibration.empty()) {
      fail(ErrorKind::kInvalidArgument,
           "the model was trained as integers, which are imported exactly; leave out bits and calibration");
    }
    copy(std::move(source), import_integers, output);
  }

  // If the model has one. It is not calibrated, since the calibration files are text or images.
  void add_audio_encoder(File& encoders, const std::string& family) const {
    std::unique_ptr<source::Source> source = open();
    const std::unique_ptr<EncoderRecipe> recipe = speech::gemma4::find_recipe(*source);
    if (!recipe) return;
    Conversion uncalibrated = *this;
    uncalibrated.options.calibration.clear();
    File audio = File::temporary(temporary_folder()), both = File::temporary(temporary_folder());
    uncalibrated.convert_encoder(std::move(source), *recipe, audio);
    join(cact::Reader(encoders), cact::Reader(audio), family, both);
    encoders = std::move(both);
  }

  // The vision encoder is converted first, so that the language model is calibrated on its quantized outputs.
  void convert_both(std::unique_ptr<source::Source> source, File& output) const {
    const Json config = source->config();
    check_config(config);
    Conversion of_encoder = *this;
    if (!options.calibration.empty() && !is_mostly_images(list_files(options.calibration))) {
      of_encoder.options.calibration.clear();
    }
    File encoder = File::temporary(temporary_folder());
    const std::vector<Path> images =
        of_encoder.convert_encoder(std::move(source), *vision::read_recipe(config), encoder);
    add_audio_encoder(encoder, config["model_type"]);
    if (may_copy_groups() && has_grouped_integers(*vision::language_source(open()))) {
      File language = File::temporary(temporary_folder());
      copy(vision::language_source(open()), import_grouped, language);
      return join(cact::Reader(language), cact::Reader(encoder), config["model_type"], output);
    }
    Conversion of_language = *this;
    of_language.options.bits = options.bits.value_or(kDefaultBitsWithImages);
    const auto import = [&](File& both) {
      File language = File::temporary(temporary_folder());
      of_language.import(vision::language_source(open()), language);
      join(cact::Reader(language), cact::Reader(encoder), config["model_type"], both);
    };
    of_language.convert_language(import, images, output);
  }

  void run() const {
    std::unique_ptr<source::Source> source = open();
    AtomicFile result(output_path);
    if (vision::sees(*source)) {
      convert_both(std::move(source), result.file());
    } else if (const std::unique_ptr<EncoderRecipe> recipe = find_encoder_recipe(*source)) {
      recipe->text_encoding = options.encoding;
      convert_encoder(std::move(source), *recipe, result.file());
    } else if (std::ranges::any_of(source->tensors(), &source::TensorInfo::is_integer)) {
      convert_exactly(std::move(source), result.file());
    } else if (may_copy_groups() && has_grouped_integers(*source)) {
      copy(std::move(source), import_grouped, result.file());
    } else if (is_quick() || !is_quantized() || !fit_confidence) {
      convert_language([&](File& half) { import(std::move(source), half); }, {}, result.file());
    } else {
      File converted = File::temporary(temporary_folder());
      convert_language([&](File& half) { import(std::move(source), half); }, {}, converted);
      const auto reader = std::make_shared<const cact::Reader>(converted);
      copy_with_blob(*reader, language::kCalibrationBlob, fit_confidence(reader), result.file());
    }
    result.commit();
  }

  bool may_copy_groups() const {
    return !options.bits && options.calibration.empty() && options.target == Target::kCpu;
  }
  bool is_quantized() const { return options.bits != kHalfPrecisionBits; }
  bool is_quick() const { return options.quick && is_quantized(); }
};

}  // namespace

void check_config(const Json& config) {
  if (!find_encoder_recipe(config))
    language::read_family(vision::sees(config) ? vision::language_config(config) : config);
}

void convert(const host::Runtime& runtime, const Path& source_path, const std::string& source_name, const Path& output,
             const Options& options, Reporter& reporter, const FitConfidence& fit_confidence) {
  check_options(source_path, output, options);
  try {
    Conversion{runtime, source_path, source_name, options, std::filesystem::absolute(output), reporter, fit_confidence}
        .run();
  } catch (const Error& error) {
    // A model that was refused would only be refused again.
    if (error.kind() == ErrorKind::kUnsupported || error.kind() == ErrorKind::kBadFile) Checkpoints::discard(output);
    throw;
  }
  Checkpoints::discard(output);
}

}  // namespace nopal::convert
