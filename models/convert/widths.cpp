#include "models/convert/widths.h"

#include <bit>
#include <set>

#include "models/convert/allocation.h"

namespace nopal::convert {
namespace {

// An NPU keeps 4 or 8 bits in memory whatever the file holds, so other widths help only below 4.
std::vector<unsigned> allowed_widths(const Options& options) {
  if (options.bits >= 8) return {8};
  if (options.target == Target::kCpu) return {1, 2, 3, 4, 5, 6, 8};
  return options.bits >= 4 ? std::vector{4U, 8U} : std::vector{1U, 2U, 3U, 4U};
}

std::uint64_t rotation_bytes(const language::ModelFile& source) {
  const language::Network network(source.family(), source.lookup(), NPL_F16);
  std::map<std::string, std::uint64_t> widths;
  for (const Group& group : find_groups(network.graph)) widths[group.matmuls[0]->weights[0]->name] = group.input->width;
  for (const kit::Op op : network.graph.ops()) {
    if (op->kind == NPL_OP_EMBED) widths[op->weights[0]->name] = op->weights[0]->columns;
  }
  std::set<std::uint64_t> mixes;
  std::uint64_t floats = 0;
  for (const auto& [name, width] : widths) {
    const std::uint64_t blocks = width >> std::countr_zero(width);
    floats += width + (mixes.insert(blocks).second ? blocks * blocks : 0);
  }
  return floats * sizeof(float);
}

}  // namespace

Codebooks choose_codebooks(const language::ModelFile& source, const Sensitivities& sensitivities,
                           const Options& options) {
  std::vector<std::shared_ptr<const Codebook>> codebooks;
  for (const unsigned bits : allowed_widths(options))
    codebooks.push_back(std::make_shared<Codebook>(bits, options.target));

  double parameters = 0, fixed_bytes = static_cast<double>(rotation_bytes(source));
  std::vector<std::string> names;
  std::vector<std::vector<Choice>> items;
  for (const cact::Tensor& tensor : source.reader().tensors()) {
    const npl_weight& weight = tensor.weight;
    parameters += static_cast<double>(weight.rows) * weight.columns;
    if (weight.type == NPL_F32) fixed_bytes += static_cast<double>(tensor.stored.size());
    if (weight.type != NPL_F16) continue;
    names.emplace_back(weight.name);
    std::vector<Choice>& choices = items.emplace_back();
    const Sensitivity& sensitivity = sensitivities.at(weight.name);
    for (const auto& codebook : codebooks) {
      // Errors that are fed forward must be rounded in turn, which compounds them in a coarse codebook.
      const double error = codebook->error() / (1 - 2 * codebook->error());
      choices.push_back({cact::stored_bytes({NPL_CODEBOOK, codebook->bits(), weight.rows, weight.columns}),
                         sensitivity.cost * error});
    }
  }

  const double budget = std::max(0.0, options.bits * parameters / 8 - fixed_bytes);
  const std::vector<std::size_t> chosen = allocate(items, static_cast<std::uint64_t>(budget));
  Codebooks result;
  for (std::size_t i = 0; i < names.size(); ++i) result[names[i]] = codebooks[chosen[i]];
  return result;
}

}  // namespace nopal::convert
