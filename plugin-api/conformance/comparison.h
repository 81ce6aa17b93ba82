// The commonest kind of case: the plugin and the reference run the same models, and must agree.
#pragma once

#include "plugin-api/conformance/cases.h"
#include "plugin-api/conformance/model.h"
#include "plugin-api/conformance/schedule.h"

namespace nopal::conformance {

struct Trial {
  std::string variant;
  Model::Build build;
  Schedule schedule;
};

struct Comparison {
  // Runs every trial twice. First it has ranges, both phases, several threads, and guards after the buffers. Then it
  // has no ranges, one phase, one thread, the goal of saving energy, and guards before them. What the plugin declines
  // of a case that passes is told in the detail.
  Verdict operator()(const PluginUnderTest& subject) const;

  std::uint32_t op;  // a trial counts if the plugin takes this op; or, for 0, any of its ops
  std::vector<Trial> trials;
  bool exact = false;  // rounding the inputs to int8 loses nothing
  std::size_t struct_growth = 0;
  std::uint32_t features = 0;  // the case is declined if the plugin offers none of them
};

}  // namespace nopal::conformance
