// Runs work in a child process, so that a crash, an exit or a hang is a finding.
#pragma once

#include <chrono>
#include <functional>

#include "plugin-api/conformance/verdict.h"

namespace nopal::conformance {

struct Isolated {
  Verdict verdict;
  bool hung = false;
};

// Forks without exec, which also works under an emulator. The caller must have no other threads.
Isolated isolate(const std::function<Verdict()>& work, std::chrono::seconds time_limit);

// In this process, where a debugger sees it. An exception is still a verdict.
Verdict attempt(const std::function<Verdict()>& work);

// What the child is doing, for the parent to tell if it fails: which variant of a case, and which of the plugin's
// functions (empty between calls).
void note_variant(const std::string& variant);
void note_call(const char* function);

}  // namespace nopal::conformance
