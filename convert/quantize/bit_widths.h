// Chooses each matrix's bit width, so that a language model of a given size loses the least.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "convert/quantize/codebook.h"
#include "plugin-api/kit/graph.h"

namespace nopal::convert {

// By tensor name.
using Codebooks = std::map<std::string, std::shared_ptr<const Codebook>>;
// The loss that rounding a matrix adds, for each unit of relative squared error.
using RoundingCost = std::function<double(const npl_weight& matrix)>;

// `graph` is the model's at half precision, and `bits` the mean over all that its file will hold.
Codebooks choose_codebooks(const kit::Graph& graph, const RoundingCost& cost, double bits, Target target);

// The default size, where `cost` is a KL divergence: the fewest bits at which the loss that it predicts is small.
double choose_bits(const kit::Graph& graph, const RoundingCost& cost, Target target);

}  // namespace nopal::convert
