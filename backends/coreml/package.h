// The .mlpackage of a span: one function for each graph, over one weight file.
#pragma once

#include <filesystem>
#include <span>

#include "backends/npu/graph.h"
#include "backends/npu/progress.h"

namespace nopal::coreml {

void write_package(const std::filesystem::path& folder, std::span<const npu::Graph> graphs,
                   const npu::Progress& progress);

}  // namespace nopal::coreml
