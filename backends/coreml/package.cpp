#include "backends/coreml/package.h"

#include "backends/coreml/translate.h"
#include "backends/coreml/weights.h"

namespace nopal::coreml {
namespace {

namespace field = api::field;

// The identifiers need be unique only within a package.
constexpr const char* kManifest = R"({
  "fileFormatVersion": "1.0.0",
  "rootModelIdentifier": "6E6F7061-6C00-4000-8000-000000000001",
  "itemInfoEntries": {
    "6E6F7061-6C00-4000-8000-000000000001": {
      "author": "com.apple.CoreML",
      "description": "The program",
      "name": "model.mlmodel",
      "path": "com.apple.CoreML/model.mlmodel"
    },
    "6E6F7061-6C00-4000-8000-000000000002": {
      "author": "com.apple.CoreML",
      "description": "Its weights",
      "name": "weights",
      "path": "com.apple.CoreML/weights"
    }
  }
}
)";

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  close_file(file, path);
}

Message feature(const npu::Graph& graph, npu::Id id) {
  Message array;
  array.add_packed(field::array::kShape, port_shape(graph, id)).add(field::array::kType, api::kHalfArray);
  const Message type = graph.values[id].is_past
                           ? Message(field::feature::kAsState, Message(field::state::kContents, array))
                           : Message(field::feature::kAsArray, array);
  return Message(field::feature::kName, value_name(id)).add(field::feature::kType, type);
}

Message signature(const std::string& name, const npu::Graph& graph) {
  Message message(field::signature::kName, name);
  for (const npu::Id id : graph.inputs)
    message.add(graph.values[id].is_past ? field::signature::kStates : field::signature::kInputs, feature(graph, id));
  for (const npu::Id id : graph.outputs) message.add(field::signature::kOutputs, feature(graph, id));
  return message;
}

}  // namespace

void write_package(const std::filesystem::path& folder, std::span<const npu::Graph> graphs,
                   const npu::Progress& progress) {
  const std::filesystem::path data = folder / "Data/com.apple.CoreML";
  std::filesystem::create_directories(data / "weights");

  WeightFile weights(data / "weights/weight.bin");
  Message description, program(field::program::kVersion, 1U);
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    progress.begin(i, graphs.size());
    description.add(field::description::kFunctions, signature(function_name(i), graphs[i]));
    program.add_entry(field::program::kFunctions, function_name(i), translate(graphs[i], weights));
  }
  description.add(field::description::kDefaultFunction, function_name(0));
  weights.finish();

  Message model(field::model::kSpecification, api::kSpecification);
  model.add(field::model::kDescription, description).add(field::model::kProgram, program);
  write_file(data / "model.mlmodel", model.bytes());
  write_file(folder / "Manifest.json", kManifest);
}

}  // namespace nopal::coreml
