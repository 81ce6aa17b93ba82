#include "convert/encoder_conversion.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "convert/calibrate/corpus.h"
#include "convert/calibrate/ranges.h"
#include "convert/quantize/encoder_quantization.h"
#include "convert/recipes/tensor_import.h"
#include "models/cact/builder.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

constexpr std::size_t kMaxInputs = 24;

// The mean cosine similarity over the rows of each output. Returns the lowest of those means.
double cosine(const std::vector<Rows>& source, const std::vector<Rows>& rounded) {
  double worst = 1;
  for (std::size_t output = 0; output < source.size(); ++output) {
    const std::size_t width = source[output].width, rows = source[output].values.size() / width;
    double total = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const float *a = &source[output].values[row * width], *b = &rounded.at(output).values.at(row * width);
      const double sizes = std::sqrt(static_cast<double>(dot(a, a, width)) * dot(b, b, width));
      total += std::isfinite(sizes) && sizes > 0 ? dot(a, b, width) / sizes : 0;
    }
    worst = std::min(worst, total / static_cast<double>(rows));
  }
  return worst;
}

std::unique_ptr<cact::OwnedTensor> measure_ranges(const host::Runtime& runtime, const EncoderRecipe& recipe,
                                                  const cact::Reader& file, std::span<const Path> inputs,
                                                  Reporter& reporter) {
  host::Settings settings = runtime.settings();
  std::optional<RangeRecorder> ranges;
  settings.on_tensor = [&](std::span<const kit::Op> ops, kit::Tensor tensor, std::span<const float> rows) {
    ranges->add(ops, tensor, rows);
  };
  const host::Runtime watched(std::move(settings), [](std::string_view) {});
  ranges.emplace(watched.team());
  Reporter silent;
  for (std::size_t i = 0; i <= inputs.size(); ++i) {
    recipe.run_sample(watched, file, i < inputs.size() ? inputs[i] : Path(), silent);
    reporter.progress("measuring ranges", static_cast<double>(i + 1), static_cast<double>(inputs.size() + 1));
  }
  return ranges->blob(recipe.component);
}

}  // namespace

void import_encoder(const EncoderRecipe& recipe, std::unique_ptr<source::Source> source, const std::string& source_name,
                    File& output, Reporter& reporter) {
  source::DerivedSource arranged(std::move(source));
  recipe.arrange(arranged);
  const auto build = [&](const cact::TensorLookup& lookup) {
    try {
      return recipe.graphs(lookup);
    } catch (const kit::ShapeError& error) {
      cact::fail_misfit(error);
    }
  };
  const TensorImport tensors(arranged, recipe.component, build);
  cact::Writer writer(output);
  Json metadata = describe_encoder(recipe, arranged, source_name, writer);
  metadata["parameters"] = tensors.parameters();
  tensors.write(writer, reporter);
  writer.finish(metadata);
}

bool has_finite_outputs(const host::Runtime& runtime, const EncoderRecipe& recipe, const cact::Reader& half) {
  Reporter silent;
  return std::ranges::all_of(recipe.run_sample(runtime, half, {}, silent), [](const Rows& rows) {
    return std::ranges::all_of(rows.values, [](float value) { return std::isfinite(value); });
  });
}

std::vector<Path> choose_inputs(const host::Runtime& runtime, const EncoderRecipe& recipe, const cact::Reader& half,
                                const Path& path, Reporter& reporter) {
  if (path.empty()) return {};
  const std::vector<Path> files = list_files(path);
  const std::size_t count = std::min(files.size(), kMaxInputs);
  std::vector<Path> usable;
  Reporter silent;
  for (std::size_t i = 0; i < count; ++i) {
    const Path& file = files[i * files.size() / count];
    try {
      recipe.run_sample(runtime, half, file, silent);
      usable.push_back(file);
    } catch (const Error& error) {
      if (count == 1 || (error.kind() != ErrorKind::kBadFile && error.kind() != ErrorKind::kUnsupported)) throw;
      reporter.warn(fmt::format("skipped: {}", error.what()));
    }
    reporter.progress("reading the calibration data", static_cast<double>(i + 1), static_cast<double>(count));
  }
  if (usable.empty()) fail(ErrorKind::kBadFile, "{} holds nothing that this model can calibrate on", path.string());
  return usable;
}

void quantize_encoder(const host::Runtime& runtime, const EncoderRecipe& recipe, const cact::Reader& half,
                      std::span<const Path> inputs, const Options& options, const Path& temporary_folder, File& output,
                      Reporter& reporter) {
  Path held_out;
  if (inputs.size() > 1) {
    held_out = inputs.back();
    inputs = inputs.first(inputs.size() - 1);
  }
  QuantizedTensors rounded = quantize_encoder_weights(runtime, recipe, half, inputs, options, reporter);

  Json metadata = half.metadata();
  File trial = File::temporary(temporary_folder);
  rounded.write(half, trial, metadata);
  const double agreement = cosine(recipe.run_sample(runtime, half, held_out, reporter),
                                  recipe.run_sample(runtime, cact::Reader(trial), held_out, reporter));
  if (agreement < cact::kMinCosine && !options.force) {
    fail(ErrorKind::kUnsupported,
         "at this size the model is ruined: its outputs have a cosine of {:.3f} with the source's (the limit is {}); "
         "ask for more bits, give --calibration, or use --force to keep it anyway",
         agreement, cact::kMinCosine);
  }
  rounded.replace(measure_ranges(runtime, recipe, cact::Reader(trial), inputs, reporter));
  metadata["target"] = options.target == Target::kNpu ? "npu" : "cpu";
  metadata["calibration"] = inputs.empty() ? "none" : "files";
  metadata["quality"] = {{"cosine", agreement}};
  rounded.write(half, output, metadata);
}

}  // namespace nopal::convert
