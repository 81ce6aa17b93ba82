#include "backends/qnn/context.h"

#include <cstring>

#include "backends/qnn/translate.h"
#include "plugin-api/kit/layout.h"

namespace nopal::qnn {
namespace {

std::string graph_name(std::size_t index) { return "bucket" + std::to_string(index); }

std::size_t header_bytes(std::size_t ids) { return kit::round_up(ids * sizeof(std::uint32_t), kit::kLineBytes); }

}  // namespace

Context::Context(Connection& connection, std::span<const npu::Graph> graphs, const npu::Progress& progress)
    : connection_(connection), driver_(connection.driver()) {
  const api::SharedWeightsSetting sharing;
  const api::Setting setting{.value = &sharing};
  const api::Setting* const list[] = {&setting, nullptr};
  api::Handle handle = nullptr;
  driver_.call(api::kCreateContext, connection.backend(), connection.device(),
               connection.settings().shares_weights ? list : nullptr, &handle);
  context_ = driver_.own(handle, api::kFreeContext, nullptr);

  Expanded expanded;
  for (const npu::Graph& graph : graphs) {
    driver_.call(api::kCreateGraph, context_.get(), graph_name(entries_.size()).c_str(), nullptr, &handle);
    const npu::Progress part = progress.begin(entries_.size(), graphs.size());
    add_entry(graph, handle, translate(connection, graph, handle, expanded, part).data());
  }
  progress.begin(1, 1);
}

Context::Context(Connection& connection, std::span<const npu::Graph> graphs, std::span<const std::byte> saved)
    : connection_(connection), driver_(connection.driver()) {
  std::size_t count = 0;
  for (const npu::Graph& graph : graphs) count += graph.inputs.size() + graph.outputs.size();
  if (saved.size() <= header_bytes(count)) throw std::runtime_error("the saved context is truncated");
  std::vector<std::uint32_t> ids(count);
  std::memcpy(ids.data(), saved.data(), count * sizeof(std::uint32_t));

  const std::span<const std::byte> binary = saved.subspan(header_bytes(count));
  api::Handle handle = nullptr;
  driver_.call(api::kLoadContext, connection.backend(), connection.device(), nullptr, binary.data(), binary.size(),
               &handle, nullptr);
  context_ = driver_.own(handle, api::kFreeContext, nullptr);

  const std::uint32_t* next = ids.data();
  for (const npu::Graph& graph : graphs) {
    driver_.call(api::kFindGraph, context_.get(), graph_name(entries_.size()).c_str(), &handle);
    add_entry(graph, handle, next);
    next += entries_.back().tensors.size();
  }
}

void Context::add_entry(const npu::Graph& graph, api::Handle handle, const std::uint32_t* ids) {
  Entry& entry = entries_.emplace_back(Entry{handle});
  for (const auto* list : {&graph.inputs, &graph.outputs}) {
    for (const npu::Id id : *list) {
      api::Tensor& tensor =
          entry.tensors.emplace_back(describe_tensor(graph, id, names_.emplace_back(tensor_name(id))));
      tensor.id = *ids++;
      tensor.bytes = byte_count(npu::element_count(graph.shape(id)), sizeof(npu::Half));
    }
  }
}

void Context::execute(const npu::Invocation& call) {
  auto& [handle, tensors] = entries_[call.graph];
  const auto inputs = static_cast<std::uint32_t>(call.inputs.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    connection_.memory().bind(context_.get(), tensors[i], i < inputs ? call.inputs[i] : call.outputs[i - inputs]);
  }
  connection_.set_busy(true);
  const Owned busy(this, [this](api::Handle) { connection_.set_busy(false); });
  driver_.call(api::kExecuteGraph, handle, tensors.data(), inputs, tensors.data() + inputs,
               static_cast<std::uint32_t>(call.outputs.size()), nullptr, nullptr);
}

std::vector<std::byte> Context::save() const {
  std::vector<std::uint32_t> ids;
  for (const Entry& entry : entries_) {
    for (const api::Tensor& tensor : entry.tensors) ids.push_back(tensor.id);
  }
  const std::size_t header = header_bytes(ids.size());
  std::uint64_t size = 0, written = 0;
  driver_.call(api::kGetBinarySize, context_.get(), &size);
  std::vector<std::byte> saved(header + size);
  std::memcpy(saved.data(), ids.data(), ids.size() * sizeof(std::uint32_t));
  driver_.call(api::kGetBinary, context_.get(), saved.data() + header, size, &written);
  saved.resize(header + written);
  return saved;
}

}  // namespace nopal::qnn
