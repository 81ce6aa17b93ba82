// The cases of the suite.
#pragma once

#include <functional>

#include "plugin-api/conformance/backend.h"
#include "plugin-api/conformance/verdict.h"

namespace nopal::conformance {

struct PluginUnderTest {
  PluginFile plugin;
  PluginFile reference;
  bool strict = false;  // require the built-in CPU backends' accuracy, which is stricter than the ABI's
};

struct Case {
  std::string name;
  std::function<Verdict(const PluginUnderTest&)> check;
};

using Cases = std::vector<Case>;

// These two come first. On passing, they describe the plugin and its device.
Verdict check_load(const PluginUnderTest& subject);
Verdict check_open(const PluginUnderTest& subject);

void add_matrix_cases(Cases& cases);
void add_row_cases(Cases& cases);
void add_attention_cases(Cases& cases);
void add_span_cases(Cases& cases);
void add_cpu_cases(Cases& cases);
void add_device_cases(Cases& cases);
void add_contract_cases(Cases& cases);

}  // namespace nopal::conformance
