#include "convert/sources/weights.h"

#include <set>

#include "convert/sources/input.h"
#include "convert/sources/safetensors.h"
#include "convert/sources/torch_file.h"
#include "support/json.h"

namespace nopal::source {
namespace {

using AddFile = void (*)(TensorStore& store, const Path& path);

void add_shards(TensorStore& store, const Path& index_path, AddFile add_file) {
  const std::string what = index_path.string();
  const Json index = read_json_object(index_path);
  const JsonFields fields(index, what);
  const Json& weight_map = fields.at("weight_map");
  if (!weight_map.is_object() || weight_map.empty()) fields.reject("weight_map", "an object that lists tensors");
  std::set<std::string> opened;
  for (const auto& [tensor, value] : weight_map.items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (!is_plain_file_name(shard)) {
      fail(ErrorKind::kBadFile, "{} must name a file in its own folder for the tensor {}", what, quote(tensor));
    }
    if (opened.insert(shard).second) {
      const Path path = index_path.parent_path() / shard;
      if (!is_present(path)) {
        fail(ErrorKind::kNotFound, "{} lists the shard {}, which is missing; download it", what, quote(shard));
      }
      add_file(store, path);
    }
    if (!store.contains(tensor)) {
      fail(ErrorKind::kBadFile, "{} lists the tensor {}, but {} lacks it; get the model again", what, quote(tensor),
           quote(shard));
    }
  }
}

}  // namespace

TensorStore open_weights(const Path& folder, Weights which) {
  const bool is_model = which != Weights::kAdapter;
  const std::pair<std::string, AddFile> formats[] = {
      {is_model ? "model.safetensors" : "adapter_model.safetensors", add_safetensors},
      {is_model ? "pytorch_model.bin" : "adapter_model.bin", add_torch_file}};
  for (const auto& [name, add_file] : formats) {
    TensorStore store;
    if (is_present(folder / name)) {
      add_file(store, folder / name);
    } else if (const Path index = folder / (name + ".index.json"); is_present(index)) {
      add_shards(store, index, add_file);
    } else {
      continue;
    }
    return store;
  }
  if (TensorStore store; is_model && is_present(folder / kResemblyzerWeights)) {
    add_torch_file(store, folder / kResemblyzerWeights);
    return store;
  }
  if (which == Weights::kModelIfPresent) return {};
  fail(ErrorKind::kNotFound, "{} has neither {} nor {}, nor an index of their shards; download the weights",
       folder.string(), formats[0].first, formats[1].first);
}

}  // namespace nopal::source
