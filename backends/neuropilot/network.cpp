#include "backends/neuropilot/network.h"

#include <cstring>
#include <utility>

namespace nopal::neuropilot {
namespace {

std::span<const std::byte> take(std::span<const std::byte>& bytes, std::uint64_t count) {
  if (count > bytes.size()) throw std::runtime_error("the saved network is truncated");
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

}  // namespace

Network::Network(Connection& connection, std::span<const npu::Graph> graphs, Packing packing,
                 const npu::Progress& progress)
    : connection_(connection), weights_{packing} {
  const std::int32_t preference = connection.saves_energy ? api::kLowPower : api::kSustainedSpeed;
  for (const npu::Graph& graph : graphs) {
    const npu::Progress part = progress.begin(entries_.size(), graphs.size());
    Owned<api::Model> model = translate(adapter_, graph, weights_);
    part.begin(1, 4);
    Owned<api::Compilation> compilation = adapter_.create(api::kFreeCompilation, api::kCreateCompilation, model.get());
    if (adapter_.has(api::kSetPreference)) adapter_.call(api::kSetPreference, compilation.get(), preference);
    adapter_.call(api::kCompile, compilation.get());
    add_entry(graph, std::move(model), std::move(compilation));
  }
}

Network::Network(Connection& connection, std::span<const npu::Graph> graphs, std::span<const std::byte> saved)
    : connection_(connection) {
  for (const npu::Graph& graph : graphs) {
    std::uint64_t size = 0;
    std::memcpy(&size, take(saved, sizeof size).data(), sizeof size);
    const std::span<const std::byte> bytes = take(saved, size);
    const std::vector<std::byte>& kept = restored_.emplace_back(bytes.begin(), bytes.end());
    api::Model* model = nullptr;
    api::Compilation* compilation = nullptr;
    adapter_.call(api::kRestore, &model, &compilation, kept.data(), kept.size());
    add_entry(graph, adapter_.own(api::kFreeModel, model), adapter_.own(api::kFreeCompilation, compilation));
  }
}

void Network::add_entry(const npu::Graph& graph, Owned<api::Model> model, Owned<api::Compilation> compilation) {
  // Stored in an entry immediately, so that on a failure the compilation is freed before its model.
  Entry& entry = entries_.emplace_back(Entry{graph, std::move(model), std::move(compilation), {nullptr, nullptr}});
  entry.execution = adapter_.create(api::kFreeExecution, api::kCreateExecution, entry.compilation.get());
  if (adapter_.has(api::kSetBoost) && !connection_.saves_energy)
    adapter_.call(api::kSetBoost, entry.execution.get(), api::kFullBoost);
}

void Network::execute(const npu::Invocation& call) {
  const Entry& entry = entries_[call.graph];
  // Shared memory would have to be laid out with the APU's padding, so a tensor that has any goes by its address.
  const auto bind = [&](const std::vector<npu::Id>& ids, std::span<std::byte* const> buffers, const auto& get_bytes,
                        const api::SetMemory& set_memory, const auto& set_address) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const std::size_t bytes = npu::element_count(entry.graph.shape(ids[i])) * sizeof(float);
      const auto [memory, offset] = connection_.memory.find(buffers[i]);
      std::size_t padded_bytes = 0;
      if (memory != nullptr) adapter_.call(get_bytes, entry.compilation.get(), i, &padded_bytes);
      if (padded_bytes == bytes) {
        adapter_.call(set_memory, entry.execution.get(), i, nullptr, memory, offset, bytes);
      } else {
        adapter_.call(set_address, entry.execution.get(), i, nullptr, buffers[i], bytes);
      }
    }
  };
  bind(entry.graph.inputs, call.inputs, api::kGetInputBytes, api::kSetInputMemory, api::kSetInput);
  bind(entry.graph.outputs, call.outputs, api::kGetOutputBytes, api::kSetOutputMemory, api::kSetOutput);
  adapter_.call(api::kCompute, entry.execution.get());
}

std::vector<std::byte> Network::save() const {
  std::vector<std::byte> saved;
  if (!adapter_.has(api::kSave) || !adapter_.has(api::kRestore)) return saved;
  for (const Entry& entry : entries_) {
    std::size_t size = 0;
    adapter_.call(api::kGetSavedSize, entry.compilation.get(), &size);
    const std::uint64_t header = size, start = saved.size() + sizeof header;
    saved.resize(start + size);
    std::memcpy(saved.data() + start - sizeof header, &header, sizeof header);
    adapter_.call(api::kSave, entry.compilation.get(), saved.data() + start, size);
  }
  return saved;
}

}  // namespace nopal::neuropilot
