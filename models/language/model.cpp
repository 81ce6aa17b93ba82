#include "models/language/model.h"

#include <algorithm>

#include "host/measure.h"
#include "support/error.h"

namespace nopal::language {
namespace {

npl_limits step_limits(std::uint32_t wanted, std::uint32_t context) {
  return kit::make_limits(kStepTokens, wanted, 1, context);
}

}  // namespace

Model::Model(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context)
    : runtime_(runtime),
      file_(file),
      context_(context),
      network_(file.family(), file.lookup(), file.cache_type()),
      program_(runtime, network_.graph, {network_.logits}, step_limits(1 + kLongestDraft, context)) {
  host::warn_if_slow(runtime, program_.ops(), program_.placement(host::Phase::kDecode));
}

void Model::measure(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context, Reporter& reporter) {
  const Network network(file.family(), file.lookup(), file.cache_type());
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
  return std::ranges::none_of(graph().states(), [](const npl_state& state) { return state.kind == NPL_STATE_FIXED; }) &&
         std::ranges::all_of(program_.placement(host::Phase::kDecode).backend_of_op, &host::Backend::is_cpu);
}

}  // namespace nopal::language
