// The file in which a session is saved. docs/format.md describes it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/execution/state.h"
#include "models/language/model.h"
#include "support/file.h"

namespace nopal::language {

struct SavedSequence {
  std::vector<text::Token> marks;
  // Nothing if the model now lays its state out differently, as it does for some backends.
  std::optional<host::SequenceState> state;
};

// Whole, or not at all.
void save_sequence(const Path& path, const Model& model, std::span<const text::Token> marks,
                   host::SequenceState& state);
SavedSequence load_sequence(const Path& path, const Model& model);

}  // namespace nopal::language
