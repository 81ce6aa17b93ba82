#include "models/language/model.h"

#include <algorithm>

#include "host/placement/measure.h"
#include "support/error.h"

namespace nopal::language {
namespace {

npl_limits step_limits(std::uint32_t wanted, std::uint32_t context) {
  return kit::make_limits(kStepTokens, wanted, 1, context);
}

// An assistant reads the output of the head's norm, which comes last.
std::vector<kit::Tensor> with_final_state(std::vector<kit::Tensor> outputs, const ModelFile& file,
                                          const Network& network) {
  if (file.family().has_assistant)
    outputs.push_back(host::layers_of(network.graph.ops()).back().ops.front()->outputs[0]);
  return outputs;
}

// The logits, then the output of the layers at these depths. The last layer has no row for most tokens.
std::vector<kit::Tensor> tapped_outputs(const Network& network) {
  constexpr std::size_t kTenths[] = {6, 7, 8};
  const std::span ops = network.graph.ops();
  std::vector<kit::Tensor> ends;
  for (std::size_t i = 0; i + 1 < ops.size(); ++i) {
    const std::string_view layer = ops[i]->layer;
    const bool is_numbered = layer.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_numbered && layer != ops[i + 1]->layer && ops[i]->output_count > 0) ends.push_back(ops[i]->outputs[0]);
  }
  std::vector<kit::Tensor> outputs = {network.logits};
  for (const std::size_t tenths : kTenths) {
    if (ends.empty()) break;
    const kit::Tensor end = ends[std::max<std::size_t>(ends.size() * tenths / 10, 1) - 1];
    if (end->rows == NPL_ROWS_TOKENS && end != outputs.back()) outputs.push_back(end);
  }
  return outputs;
}

}  // namespace

Model::Model(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context)
    : runtime_(runtime),
      file_(file),
      context_(context),
      network_(file.network(context)),
      has_fixed_state_(std::ranges::count(network_.graph.states(), std::uint32_t{NPL_STATE_FIXED}, &npl_state::kind) >
                       0),
      program_(runtime, network_.graph, with_final_state({network_.logits}, file, network_),
               step_limits(1 + kMaxDraftLength, context)) {
  host::warn_if_slow(runtime, program_.ops(), program_.placement(host::Phase::kDecode));
}

void Model::measure(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context, Reporter& reporter) {
  const Network network = file.network(context);
  host::measure(runtime, network.graph.ops(), {&network.logits, 1}, step_limits(1, context), reporter);
}

void Model::require_known(std::span<const text::Token> tokens) const {
  for (const text::Token token : tokens) {
    if (static_cast<std::uint32_t>(token) < vocabulary()) continue;
    fail(ErrorKind::kInvalidArgument, "token {} is not in the model's vocabulary of {}", token, vocabulary());
  }
}

host::Program Model::compile(std::uint32_t wanted) const {
  return {runtime_, graph().ops(), {network_.logits}, step_limits(wanted, context_)};
}

bool Model::can_draft() const {
  return std::ranges::all_of(program().placement(host::Phase::kDecode).backend_of_op, &host::Backend::is_cpu);
}

void Model::start_tapping() const {
  const std::lock_guard lock(mutex_);
  if (tapped_batcher_) return;
  tapped_.emplace(runtime_, graph().ops(), with_final_state(tapped_outputs(network_), file_, network_),
                  program_.limits());
  current_ = &tapped_batcher_.emplace(*tapped_);
}

host::Program Model::compile_tapped_batch(std::uint32_t sequences) const {
  return {runtime_, graph().ops(), tapped_outputs(network_),
          kit::make_limits(kStepTokens, sequences, sequences, context_)};
}

std::size_t Model::hidden_width() const {
  std::size_t width = 0;
  for (const kit::Tensor output : tapped_outputs(network_)) width += output != network_.logits ? output->width : 0;
  return width;
}

}  // namespace nopal::language
