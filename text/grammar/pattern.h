// Compiles a JSON Schema's `pattern`, a regular expression in ECMAScript's syntax, to an automaton.
#pragma once

#include <string>
#include <string_view>

#include "text/grammar/automaton.h"

namespace nopal::grammar {

// Accepts the strings that have a match anywhere. Backreferences, word boundaries, flags, lookbehinds, lookaheads that
// do not follow a leading "^", and bad syntax are kUnsupported errors.
Automaton compile_pattern(std::string_view pattern, StepCounter& counter);

// Spells \p{Letter} as \p{L}, and likewise the other common categories.
std::string with_short_categories(std::string_view pattern);

}  // namespace nopal::grammar
