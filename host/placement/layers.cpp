#include "host/placement/layers.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "support/error.h"
#include "support/spelling.h"
#include "support/strings.h"

namespace nopal::host {
namespace {

std::optional<unsigned> number_in(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Splits "GROUP.3" into "GROUP" and "3". A name that starts with a digit has no group.
std::pair<std::string_view, std::string_view> split_group(std::string_view name) {
  if (name.empty() || name[0] <= '9') return {"", name};
  const std::size_t dot = name.find('.');
  return {name.substr(0, dot), dot == std::string_view::npos ? "" : name.substr(dot + 1)};
}

}  // namespace

bool is_prefill_only(std::string_view layer, LayerGroups groups) {
  return std::ranges::any_of(
      groups, [&](const LayerGroup& group) { return group.is_prefill_only && layer.starts_with(group.name); });
}

std::vector<Layer> layers_of(std::span<const kit::Op> ops) {
  std::vector<Layer> layers;
  for (std::size_t begin = 0, end = 0; begin < ops.size(); begin = end) {
    const std::string_view name = ops[begin]->layer;
    while (end < ops.size() && ops[end]->layer == name) ++end;
    layers.push_back({name, begin, ops.subspan(begin, end - begin)});
  }
  return layers;
}

std::vector<std::size_t> last_uses(std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs) {
  std::vector<std::size_t> uses;
  const auto note = [&](kit::Tensor tensor, std::size_t index) {
    if (tensor->id >= uses.size()) uses.resize(tensor->id + 1);
    uses[tensor->id] = index;
  };
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const kit::Tensor input : kit::inputs(*ops[i])) note(input, i);
    for (const kit::Tensor output : kit::outputs(*ops[i])) note(output, 0);
  }
  for (const kit::Tensor output : outputs) note(output, ops.size());
  return uses;
}

LayerPattern::LayerPattern(std::string_view text, LayerGroups groups) : text_(text), is_all_(text == "all") {
  for (std::size_t begin = 0; !is_all_ && begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    ranges_.push_back(parse_range(trim(text.substr(begin, end - begin)), groups));
    begin = end + 1;
  }
}

LayerPattern::Range LayerPattern::parse_range(std::string_view text, LayerGroups groups) {
  const auto [name, numbers] = split_group(text);
  const auto group = std::ranges::find(groups, name, &LayerGroup::name);
  if (!name.empty() && group == groups.end()) {
    std::vector<std::string_view> names(groups.size());
    std::ranges::transform(groups, names.begin(), &LayerGroup::name);
    fail(ErrorKind::kInvalidArgument, "\"{}\" is neither a layer's number nor a part of a model{}", name,
         suggest(name, names));
  }
  if (!name.empty() && name == text) return {std::string(name), true};
  const std::size_t dash = numbers.find('-');
  const auto first = number_in(trim(numbers.substr(0, dash)));
  const auto last = dash == std::string_view::npos ? first : number_in(trim(numbers.substr(dash + 1)));
  if (!first || !last || *first > *last || (!name.empty() && !group->is_numbered)) {
    const auto example = std::ranges::find(groups, true, &LayerGroup::is_numbered);
    fail(ErrorKind::kInvalidArgument, R"("{}" is not a rising range such as "0-11" or "{}.0-3")", text,
         example != groups.end() ? example->name : "GROUP");
  }
  return {std::string(name), false, *first, *last};
}

bool LayerPattern::matches(std::string_view layer) const {
  const auto name = split_group(layer);
  const auto number = number_in(name.second);
  return is_all_ || std::ranges::any_of(ranges_, [&](const Range& range) {
           return range.group == name.first &&
                  (range.whole || (number && *number >= range.first && *number <= range.last));
         });
}

bool LayerPattern::names_group_of(std::string_view layer) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) { return range.group == split_group(layer).first; });
}

}  // namespace nopal::host
