// The figures that several results share.
#pragma once

#include "host/placement/placement.h"
#include "models/cact/reader.h"
#include "support/json.h"

namespace nopal::sdk {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json null_if_empty(const std::string& text);

// Where it came from, its size, and what conversion cost in quality.
Json describe_file(const cact::Reader& reader);

// A line of a plan.
Json describe_choice(const host::LayerChoice& choice);

// ram_usage_mb and ram_private_mb, for the whole process. Either is null where the system does not say.
Json describe_memory();

// In tokens a second.
double speed(std::size_t tokens, double seconds);

// For results that people read too: no more digits than mean something.
double rounded(double value, int decimals);

}  // namespace nopal::sdk
