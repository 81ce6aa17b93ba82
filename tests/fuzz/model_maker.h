// Makes .cact files whose checksums are right, whatever they hold.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/json.h"

namespace nopal::fuzz {

// Rows and columns, by the name within any component.
using Shapes = std::map<std::string, std::pair<std::uint32_t, std::uint32_t>>;

struct ModelPlan {
  Json metadata;
  // "bits", "mix" and "fill" map a part of a tensor's name to its width, the order of its rotation's mix, and the word
  // that it is full of. "tensors", "directory" and "header" are edits to those parts, as for `overwrite_words`.
  Json storage = Json::object();
  std::string_view chat_template;
};

// Gives `use` the file again and again, each time with a tensor that it failed for lack of, unless that is large.
// `shapes` keeps what was learnt, which only saves time.
void use_model(const ModelPlan& plan, Shapes& shapes, const std::function<void(std::vector<std::byte>)>& use);

}  // namespace nopal::fuzz
