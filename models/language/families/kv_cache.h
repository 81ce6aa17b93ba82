// Which layers can keep their keys in int8.
//
// An int8 cache has one scale for each key, so a few large channels leave the others only a few levels. Conversion
// therefore measures each layer's keys, and stores scales that make their channels equally large. The queries are
// divided by the same scales, which leaves the attention scores as they were.
#pragma once

#include <string>
#include <string_view>

#include "plugin-api/kit/graph.h"

namespace nopal::language {

// If rounding its keys gives a layer's attention scores a larger RMS error than this, its cache keeps half precision.
constexpr double kMaxScoreError = 0.1;

// The RMS error of a score, from the square of a query's norm and that of a key's largest value.
double score_error(const npl_op& attention, double query_power, double key_peak_power);

// Of the tensor, within the language component.
std::string key_scales_name(std::string_view layer);

// What undoes them in queries of this width.
std::vector<float> query_scales(const npl_weight& key_scales, const npl_state& cache, std::uint32_t width);
// The attention op that first reads what the op at `store` writes.
const npl_op& attention_after(const kit::Graph& graph, std::size_t store);

// Gives half precision to the layers that need it. If the keys `were_measured`, those are the layers without key
// scales. Files of the first release have no measurements, so there the error is estimated from the weights.
void choose_cache_types(kit::Graph& graph, bool were_measured);

}  // namespace nopal::language
