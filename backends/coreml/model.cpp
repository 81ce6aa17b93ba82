#include "backends/coreml/model.h"

#include <algorithm>
#include <exception>

#include "backends/coreml/compute_plan.h"
#include "backends/coreml/package.h"
#include "backends/coreml/translate.h"

namespace nopal::coreml {
namespace {

constexpr const char* kPackage = "span.mlpackage";
constexpr const char* kCompiled = "span.mlmodelc";

}  // namespace

Model::Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root,
             const npu::Progress& progress)
    : runtime_(runtime), folder_(root) {
  const Pool pool = runtime.pool();
  const std::filesystem::path package = folder_.path() / kPackage;
  write_package(package, graphs, progress.begin(0, 3));
  progress.begin(1, 3);
  Object temporary = runtime.attempt("compile", api::kCompile, url(package));
  move_folder(runtime.text(runtime.send(temporary, api::kPath)), folder_.path() / kCompiled);
  std::filesystem::remove_all(package);
  load(graphs, progress.begin(2, 3));
}

Model::Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root,
             std::span<const std::byte> saved, const npu::Progress& progress)
    : runtime_(runtime), folder_(root, {reinterpret_cast<const char*>(saved.data()), saved.size()}) {
  try {
    load(graphs, progress);
  } catch (const npu::Failure& failure) {
    if (failure.status == NPL_CANCELLED) folder_.keep();  // as the host keeps its entry
    throw;
  }
  folder_.keep();
}

std::vector<std::byte> Model::save() const {
  folder_.keep();
  const std::string name = folder_.path().filename().string();
  const auto bytes = std::as_bytes(std::span(name));
  return {bytes.begin(), bytes.end()};
}

Object Model::url(const std::filesystem::path& path) const {
  return runtime_.send(api::kUrl, runtime_.string(path.string()));
}

Object Model::configure(std::size_t graph) const {
  Object configuration = runtime_.send(api::kConfiguration);
  runtime_.send(configuration, api::kSetUnits, api::kCpuAndNeuralEngine);
  runtime_.send(configuration, api::kSetFunction, runtime_.string(function_name(graph)));
  return configuration;
}

void Model::load(std::span<const npu::Graph> graphs, const npu::Progress& progress) {
  for (const npu::Graph& graph : graphs) {
    progress.begin(functions_.size(), graphs.size());
    const Pool pool = runtime_.pool();
    Object model = runtime_.attempt("load", api::kLoad, url(folder_.path() / kCompiled), configure(functions_.size()));
    functions_.push_back({runtime_.retain(model), describe(graph, graph.inputs), describe(graph, graph.outputs)});
    names_.reserve(graph.inputs.size() + graph.outputs.size());
    tensors_.reserve(names_.capacity());
  }
}

std::string Model::ops_off_the_engine(const npu::Progress& progress) const {
  std::string warning;
  for (std::size_t i = 0; i < functions_.size() && warning.empty(); ++i) {
    progress.begin(i, functions_.size());
    const Pool pool = runtime_.pool();
    warning = coreml::ops_off_the_engine(runtime_, url(folder_.path() / kCompiled), configure(i), function_name(i));
  }
  return warning;
}

Retained Model::numbers(const std::vector<long long>& values) const {
  std::vector<Object> objects;
  objects.reserve(values.size());
  for (const long long value : values) objects.push_back(runtime_.send(api::kNumber, value));
  return runtime_.retain(runtime_.send(api::kArray, objects.data(), objects.size()));
}

std::vector<Model::Port> Model::describe(const npu::Graph& graph, const std::vector<npu::Id>& ids) const {
  std::vector<Port> ports;
  for (const npu::Id id : ids) {
    const npu::Shape shape = port_shape(graph, id);
    std::vector<long long> strides(shape.size(), 1);
    for (std::size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
    ports.push_back({graph.values[id].is_past, shape, runtime_.retain(runtime_.string(value_name(id))),
                     numbers({shape.begin(), shape.end()}), numbers(strides)});
  }
  return ports;
}

Object Model::wrap(const std::vector<Port>& ports, std::span<std::byte* const> buffers) {
  names_.clear();
  tensors_.clear();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].is_state) continue;
    names_.push_back(ports[i].name.get());
    tensors_.push_back(runtime_.attempt("take a buffer", api::kTensor, buffers[i], ports[i].shape.get(),
                                        api::kHalfArray, ports[i].strides.get(), nullptr));
  }
  return runtime_.send(api::kDictionary, tensors_.data(), names_.data(), names_.size());
}

Object Model::state_for(const npu::Invocation& call) {
  if (const auto found = states_.find(call.copy); found != states_.end() && found->second.graph == call.graph)
    return found->second.object.get();
  states_.erase(call.copy);
  Retained state = runtime_.adopt(runtime_.send(functions_[call.graph].model.get(), api::kNewState));
  if (!state) throw npu::Failure(NPL_OUT_OF_MEMORY, "Core ML could not make a state");
  return states_.emplace(call.copy, State{call.graph, std::move(state)}).first->second.object.get();
}

void Model::edit_past(const npu::Invocation& call, std::size_t input,
                      const std::function<void(const npu::PastView&)>& edit) {
  const Pool pool = runtime_.pool();
  const Port& port = functions_[call.graph].inputs[input];
  std::exception_ptr failure;
  const auto handle = [&](Object tensor) {
    try {
      const auto [data, lengths, strides] = open(tensor, port);
      if (strides[2] != 1) throw std::runtime_error("Core ML gave a state whose rows are not dense");
      edit({{reinterpret_cast<std::byte*>(data), sizeof *data}, strides[0], strides[1]});
    } catch (...) {
      failure = std::current_exception();
    }
  };
  auto block = runtime_.block<Object>(handle);
  runtime_.send(state_for(call), api::kEditState, port.name.get(), block.object());
  if (failure) std::rethrow_exception(failure);
}

void Model::execute(const npu::Invocation& call) {
  const Function& function = functions_[call.graph];
  const Pool pool = runtime_.pool();
  Object features = runtime_.attempt("take the inputs", api::kFeatures, wrap(function.inputs, call.inputs));
  Object options = runtime_.send(api::kOptions);
  runtime_.send(options, api::kSetBackings, wrap(function.outputs, call.outputs));

  Object model = function.model.get();
  Object results = std::ranges::any_of(function.inputs, &Port::is_state)
                       ? runtime_.attempt("predict", model, api::kPredictWithState, features, state_for(call), options)
                       : runtime_.attempt("predict", model, api::kPredict, features, options);

  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    Object tensor = runtime_.send(runtime_.send(results, api::kFeature, names_[i]), api::kTensorValue);
    if (tensor != tensors_[i]) copy_out(tensor, function.outputs[i], call.outputs[i]);
  }
}

// Core ML's own buffers have padded rows.
Model::Contents Model::open(Object tensor, const Port& port) const {
  const auto number = [&](Object array, std::size_t i) {
    return runtime_.send(runtime_.send(array, api::kElement, i), api::kNumberValue);
  };
  // The address first: asking for it can change the strides.
  Contents contents{static_cast<npu::Half*>(runtime_.send(tensor, api::kData))};
  Object shape = runtime_.send(tensor, api::kShape), strides = runtime_.send(tensor, api::kStrides);
  const std::size_t rank = port.lengths.size();
  bool fits = runtime_.send(tensor, api::kElementType) == api::kHalfArray && runtime_.send(shape, api::kCount) == rank;
  for (std::size_t axis = 0; fits && axis < rank; ++axis) {
    contents.lengths[axis + 3 - rank] = port.lengths[axis];
    contents.strides[axis + 3 - rank] = number(strides, axis);
    fits = number(shape, axis) == port.lengths[axis];
  }
  if (!fits) throw std::runtime_error("Core ML gave a tensor of another type or shape than the model's");
  return contents;
}

// Core ML may ignore the output buffer that it was given.
void Model::copy_out(Object tensor, const Port& port, std::byte* buffer) const {
  const auto [data, lengths, strides] = open(tensor, port);
  auto* next = reinterpret_cast<npu::Half*>(buffer);
  for (std::size_t i = 0; i < lengths[0]; ++i) {
    for (std::size_t j = 0; j < lengths[1]; ++j) {
      for (std::size_t k = 0; k < lengths[2]; ++k) *next++ = data[i * strides[0] + j * strides[1] + k * strides[2]];
    }
  }
}

}  // namespace nopal::coreml
