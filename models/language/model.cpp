#include "models/language/model.h"

#include <algorithm>

#include "support/error.h"

namespace nopal::language {

Model::Model(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context)
    : runtime_(runtime),
      file_(file),
      context_(context),
      network_(file.family(), file.lookup(), file.cache_type()),
      program_(compile(1 + kLongestDraft)) {
  host::warn_if_slow(runtime, program_.ops(), program_.placement(host::Phase::kDecode));
}

void Model::require_known(std::span<const text::Token> tokens) const {
  for (const text::Token token : tokens) {
    if (static_cast<std::uint32_t>(token) < vocabulary()) continue;
    fail(ErrorKind::kInvalidArgument, "token {} is not in the model's vocabulary of {}", token, vocabulary());
  }
}

host::Program Model::compile(std::uint32_t wanted) const {
  return {runtime_, graph().ops(), {network_.logits}, kit::make_limits(kStepTokens, wanted, 1, context_)};
}

bool Model::can_draft() const {
  return std::ranges::none_of(graph().states(), [](const npl_state& state) { return state.kind == NPL_STATE_FIXED; }) &&
         std::ranges::all_of(program_.placement(host::Phase::kDecode).backend_of_op, &host::Backend::is_cpu);
}

}  // namespace nopal::language
