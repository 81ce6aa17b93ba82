#include "models/convert/convert.h"

#include <cmath>

#include "models/convert/corpus.h"
#include "models/convert/encoder_conversion.h"
#include "models/convert/import.h"
#include "models/convert/quality.h"
#include "models/convert/quantize.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

void check_options(const Path& source, const Path& output, const Options& options) {
  const double bits = options.bits.value_or(kDefaultBits);
  const bool is_rounded_size = bits >= 1 && bits <= 8;
  if (!is_rounded_size && bits != kHalfPrecisionBits) {
    fail(ErrorKind::kInvalidArgument, "bits must be from 1 to 8, or 16, not {}", bits);
  }
  if (std::error_code ignored; std::filesystem::equivalent(source, output, ignored)) {
    fail(ErrorKind::kInvalidArgument, "{} is the source; choose another name for the output", output.string());
  }
}

void check_quality(const Quality& quality, const Options& options) {
  if (!std::isfinite(quality.kl))
    fail(ErrorKind::kBadFile, "the model's outputs are not finite numbers, so it cannot be converted");
  if (quality.kl > cact::kRuinousKl && !options.force) {
    fail(ErrorKind::kUnsupported,
         "at {} bits a weight the model is ruined: its KL divergence from the source is {:.2f} (the limit is {}), and "
         "it picks the same token {:.0f}% of the time; ask for more bits, or use --force to keep it anyway",
         options.bits.value_or(kDefaultBits), quality.kl, cact::kRuinousKl, 100 * quality.top1);
  }
}

void quantize_language(const host::Runtime& runtime, const language::ModelFile& half, const Options& options,
                       const Path& temporary_folder, File& output, Reporter& reporter) {
  const bool generated = options.calibration.empty();
  const Corpus corpus =
      generated ? generate_corpus(runtime, half, reporter) : read_corpus(half, options.calibration, reporter);
  const RoundedModel model = quantize(runtime, half, corpus.calibration, options, temporary_folder, reporter);
  const Quality quality = measure_quality(runtime, model, corpus.check, reporter);
  check_quality(quality, options);

  Json metadata = half.reader().metadata();
  metadata["target"] = options.target == Target::kNpu ? "npu" : "cpu";
  metadata["calibration"] = generated ? "generated" : "text";
  metadata["quality"] = {{"kl", std::max(quality.kl, 0.0)}, {"top1", quality.top1}};
  model.write(output, metadata);
}

void require_finite(bool is_finite) {
  if (!is_finite) fail(ErrorKind::kUnsupported, "the model overflows at half precision, so it cannot be converted");
}

}  // namespace

void check_config(const Json& config) {
  if (!find_encoder(config)) language::read_family(config);
}

void convert(const host::Runtime& runtime, const Path& source_path, const std::string& source_name, const Path& output,
             const Options& options, Reporter& reporter) {
  check_options(source_path, output, options);
  std::unique_ptr<source::Source> source = source::open_source(source_path);
  if (!options.lora.empty()) source = source::with_lora(std::move(source), options.lora);
  AtomicFile result(output);
  // Temporary files go beside the output, because the system's folder for them may be in memory.
  const Path folder = std::filesystem::absolute(output).parent_path();
  std::optional<File> temporary;
  File& half_file = options.bits == kHalfPrecisionBits ? result.file() : temporary.emplace(File::temporary(folder));

  if (const std::unique_ptr<Encoder> encoder = find_encoder(source->config())) {
    import_encoder(*encoder, std::move(source), source_name, half_file, reporter);
    const cact::Reader half(half_file);
    require_finite(has_finite_outputs(runtime, *encoder, half));
    if (temporary) quantize_encoder(runtime, *encoder, half, options, folder, result.file(), reporter);
  } else {
    import_half_precision(*source, source_name, half_file, reporter);
    source.reset();
    const language::ModelFile half(std::make_unique<cact::Reader>(half_file));
    require_finite(has_finite_outputs(runtime, half));
    if (temporary) quantize_language(runtime, half, options, folder, result.file(), reporter);
  }
  result.commit();
}

}  // namespace nopal::convert
