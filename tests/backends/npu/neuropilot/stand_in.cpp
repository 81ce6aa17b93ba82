// A Neuron adapter that records each model, for record.py to read, and holds its caller to the order of the calls. It
// has Android's hardware buffers too. It shares no declaration with the backend, and serves LiteRT's MediaTek plugin
// too. Beside link.h's variables it reads:
//   STAND_IN_PATCH    the last number of its version
//   STAND_IN_REFUSES  an operation's code that it does not support
//   STAND_IN_BITS     the fewest that it supports in a weight
//   STAND_IN_PADDING  bytes that it adds to each output in shared memory
//   STAND_IN_RECORDS  a folder that gets each compiled model
#include <algorithm>
#include <fstream>
#include <iterator>
#include <numeric>
#include <set>
#include <span>
#include <sstream>

#include "tests/backends/npu/stand_in/link.h"

namespace {

using stand_in::note;
using stand_in::require;
using Words = std::span<const std::uint32_t>;

struct OperandType {
  std::int32_t type;
  std::uint32_t rank;
  const std::uint32_t* shape;
  float scale;
  std::int32_t zero;
};

struct Scales {
  std::uint32_t axis, count;
  const float* values;
};

struct Handle {
  explicit Handle(const Handle* parent) : parent(parent) { live.handles.insert(this); }
  ~Handle() {
    for (const Handle* other : live.handles) require(other->parent != this, "freed before what was made from it");
    require(live.handles.erase(this) == 1, "freed twice");
  }

  static inline struct Live {
    ~Live() {
      if (!handles.empty()) note("leak");
    }
    std::set<const Handle*> handles;
  } live;

  const Handle* parent;
  bool is_finished = false;
};

struct Model : Handle {
  Model() : Handle(nullptr) {}

  int add(const char* call, std::string line, std::string_view payload = {}) {
    require(!is_finished, "a finished model was changed");
    lines.insert(lines.end(), {std::move(line), std::string(payload)});
    return note(call);
  }

  // Only now are the large values read.
  std::string record() const {
    stand_in::Parts parts = lines;
    for (const auto& [index, value] : borrowed) parts[index] = value;
    return stand_in::join(parts);
  }

  stand_in::Parts lines;  // each followed by its payload
  std::vector<std::pair<std::size_t, std::string_view>> borrowed;
  std::vector<std::int32_t> types;  // by operand
  std::vector<bool> supported;      // by operation
};

struct Compilation : Handle {
  using Handle::Handle;
  const Model& model() const { return *static_cast<const Model*>(parent); }
  std::string record;
};

struct Execution : Handle {
  using Handle::Handle;
  std::vector<std::string_view> inputs;
  std::vector<std::span<char>> outputs;
};

struct HardwareBuffer : Handle {
  explicit HardwareBuffer(std::size_t size)
      : Handle(nullptr), size(size), data(static_cast<char*>(std::aligned_alloc(4096, (size / 4096 + 1) * 4096))) {}
  ~HardwareBuffer() { std::free(data); }

  std::size_t size;
  char* data;
  bool is_locked = false;
};

struct Memory : Handle {
  using Handle::Handle;

  std::span<char> part(std::size_t offset, std::size_t size) const {
    const auto& buffer = *static_cast<const HardwareBuffer*>(parent);
    require(live.handles.contains(this) && offset + size <= buffer.size, "a tensor is outside its memory");
    return {buffer.data + offset, size};
  }
};

long number(const char* variable, const char* otherwise) {
  return std::strtol(stand_in::setting(variable, otherwise), nullptr, 10);
}

std::string words(Words values) {
  std::string text;
  for (const std::uint32_t value : values) text.append(" ").append(std::to_string(value));
  return text;
}

template <class Made, class... Arguments>
int create(const char* call, Made** made, Arguments... arguments) {
  const int fault = note(call);
  if (fault == 0) *made = new Made(arguments...);
  return fault;
}

int report_support(const char* call, const Model& model, bool* supported, std::uint32_t count) {
  require(model.is_finished && count == model.supported.size(), "support is for all of a finished model");
  std::ranges::copy(model.supported, supported);
  return note(call);
}

template <class Buffer>
int bind(const char* call, std::vector<Buffer>& buffers, std::size_t index, Buffer buffer) {
  buffers.resize(std::max(buffers.size(), index + 1));
  buffers[index] = buffer;
  return note(call);
}

// From the record, since a restored network has nothing else.
std::size_t port_bytes(const Compilation& compilation, bool is_output, std::size_t index) {
  std::vector<std::size_t> sizes, ends;
  const stand_in::Parts parts = stand_in::split(compilation.record);
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    std::istringstream line(parts[i]);
    std::string kind;
    line >> kind;
    const std::vector<std::size_t> numbers(std::istream_iterator<std::size_t>(line), {});
    if (kind == "operand")
      sizes.push_back(std::accumulate(numbers.begin() + 1, numbers.end(), sizeof(float), std::multiplies()));
    if (kind == "ends") ends = numbers;
  }
  return sizes.at(ends.at(1 + (is_output ? ends[0] : 0) + index));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_EXPORT int Neuron_getVersion(std::uint8_t* version) {
  version[0] = 8;
  version[1] = 2;
  version[2] = number("STAND_IN_PATCH", "28");
  return note(__func__);
}

STAND_IN_EXPORT int Neuron_getDeviceCount(std::uint32_t* count) {
  *count = 1;
  return 0;
}

STAND_IN_EXPORT int Neuron_getDevice(std::uint32_t /*index*/, const void** device) {
  *device = "stand-in";
  return 0;
}

STAND_IN_EXPORT int NeuronDevice_getName(const void* device, const char** name) {
  *name = static_cast<const char*>(device);
  return 0;
}

STAND_IN_EXPORT int NeuronModel_create(Model** model) { return create(__func__, model); }

STAND_IN_EXPORT int NeuronModel_addOperand(Model* model, const OperandType* type) {
  require(type->scale == 0 && type->zero == 0, "only a type with one scale may have it set");
  model->types.push_back(type->type);
  return model->add(__func__, "operand " + std::to_string(type->type) + words({type->shape, type->rank}));
}

STAND_IN_EXPORT int NeuronModel_setOperandValue(Model* model, std::int32_t index, const char* data, std::size_t size) {
  const bool is_copied = size <= 128;
  if (!is_copied) model->borrowed.emplace_back(model->lines.size() + 1, std::string_view(data, size));
  return model->add(__func__, "value " + std::to_string(index), {data, is_copied ? size : 0});
}

STAND_IN_EXPORT int NeuronModel_setOperandSymmPerChannelQuantParams(Model* model, std::int32_t index,
                                                                    const Scales* scales) {
  const std::span values(scales->values, scales->count);
  require(scales->axis == 0 && std::ranges::min(values) > 0, "each row needs a positive scale");
  return model->add(__func__, "scales " + std::to_string(index),
                    {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

STAND_IN_EXPORT int NeuronModel_addOperation(Model* model, std::int32_t code, std::uint32_t input_count,
                                             const std::uint32_t* inputs, std::uint32_t output_count,
                                             const std::uint32_t* outputs) {
  require(output_count == 1, "these operations have one output");
  const auto is_supported = [&](std::uint32_t input) {
    const std::int32_t type = model->types.at(input);
    return (type == 9011 ? 4 : type == 11 ? 8 : 32) >= number("STAND_IN_BITS", "4");
  };
  model->supported.push_back(code != number("STAND_IN_REFUSES", "-1") &&
                             std::all_of(inputs, inputs + input_count, is_supported));
  return model->add(__func__, "operation " + std::to_string(code) + words({outputs, 1}) + words({inputs, input_count}));
}

STAND_IN_EXPORT int NeuronModel_identifyInputsAndOutputs(Model* model, std::uint32_t input_count,
                                                         const std::uint32_t* inputs, std::uint32_t output_count,
                                                         const std::uint32_t* outputs) {
  return model->add(
      __func__, "ends " + std::to_string(input_count) + words({inputs, input_count}) + words({outputs, output_count}));
}

// LiteRT calls it on a finished model.
STAND_IN_EXPORT int NeuronModel_relaxComputationFloat32toFloat16(Model* model, bool allow) {
  model->lines.insert(model->lines.end(), {allow ? "relax 1" : "relax 0", ""});
  return note(__func__);
}

STAND_IN_EXPORT int NeuronModel_finish(Model* model) {
  model->is_finished = true;
  return note(__func__);
}

STAND_IN_EXPORT int NeuronModel_getSupportedOperations(Model* model, bool* supported, std::uint32_t count) {
  return report_support(__func__, *model, supported, count);
}

STAND_IN_EXPORT int NeuronCompilation_create(Model* model, Compilation** compilation) {
  require(model->is_finished, "only a finished model can be compiled");
  return create(__func__, compilation, model);
}

STAND_IN_EXPORT int NeuronCompilation_setPreference(Compilation* compilation, std::int32_t /*preference*/) {
  require(!compilation->is_finished, "a finished compilation was changed");
  return note(__func__);
}

STAND_IN_EXPORT int NeuronCompilation_finish(Compilation* compilation) {
  compilation->is_finished = true;
  compilation->record = compilation->model().record();
  static int count = 0;
  if (const char* folder = std::getenv("STAND_IN_RECORDS")) {
    std::ofstream(folder + ("/" + std::to_string(count++)), std::ios::binary) << compilation->record;
  }
  return note(__func__);
}

STAND_IN_EXPORT int NeuronCompilation_getCompiledNetworkSize(Compilation* compilation, std::size_t* size) {
  *size = compilation->record.size();
  return note(__func__);
}

STAND_IN_EXPORT int NeuronCompilation_storeCompiledNetwork(Compilation* compilation, char* buffer, std::size_t size) {
  require(size == compilation->record.size(), "the buffer has another size than the network");
  compilation->record.copy(buffer, size);
  return note(__func__);
}

STAND_IN_EXPORT int NeuronModel_restoreFromCompiledNetwork(Model** model, Compilation** compilation, const char* buffer,
                                                           std::size_t size) {
  if (const int fault = create(__func__, model)) return fault;
  *compilation = new Compilation(*model);
  (*compilation)->is_finished = true;
  (*compilation)->record.assign(buffer, size);
  return 0;
}

STAND_IN_EXPORT int NeuronExecution_create(Compilation* compilation, Execution** execution) {
  require(compilation->is_finished, "only a finished compilation can be executed");
  return create(__func__, execution, compilation);
}

STAND_IN_EXPORT int NeuronExecution_setBoostHint(Execution* /*execution*/, std::uint8_t /*boost*/) {
  return note(__func__);
}

STAND_IN_EXPORT int NeuronExecution_setInput(Execution* execution, std::int32_t index, const OperandType* /*type*/,
                                             const char* buffer, std::size_t size) {
  return bind(__func__, execution->inputs, index, {buffer, size});
}

STAND_IN_EXPORT int NeuronExecution_setOutput(Execution* execution, std::int32_t index, const OperandType* /*type*/,
                                              char* buffer, std::size_t size) {
  return bind(__func__, execution->outputs, index, {buffer, size});
}

STAND_IN_EXPORT int NeuronCompilation_getInputPaddedSize(Compilation* compilation, std::int32_t index,
                                                         std::size_t* size) {
  *size = port_bytes(*compilation, false, index);
  return 0;
}

STAND_IN_EXPORT int NeuronCompilation_getOutputPaddedSize(Compilation* compilation, std::int32_t index,
                                                          std::size_t* size) {
  *size = port_bytes(*compilation, true, index) + number("STAND_IN_PADDING", "0");
  return 0;
}

STAND_IN_EXPORT int NeuronExecution_setInputFromMemory(Execution* execution, std::uint32_t index,
                                                       const OperandType* /*type*/, const Memory* memory,
                                                       std::size_t offset, std::size_t size) {
  return bind(__func__, execution->inputs, index, {memory->part(offset, size).data(), size});
}

STAND_IN_EXPORT int NeuronExecution_setOutputFromMemory(Execution* execution, std::uint32_t index,
                                                        const OperandType* /*type*/, const Memory* memory,
                                                        std::size_t offset, std::size_t size) {
  require(number("STAND_IN_PADDING", "0") == 0, "an output in shared memory lacks its padding");
  return bind(__func__, execution->outputs, index, memory->part(offset, size));
}

STAND_IN_EXPORT int NeuronMemory_createFromAHardwareBuffer(const HardwareBuffer* buffer, Memory** memory) {
  return create(__func__, memory, buffer);
}

STAND_IN_EXPORT void NeuronMemory_free(Memory* memory) { delete memory; }

// The description starts with the width, the height, the layers and the format.
STAND_IN_EXPORT int AHardwareBuffer_allocate(const std::uint32_t* description, HardwareBuffer** buffer) {
  require(description[1] == 1 && description[2] == 1 && description[3] == 0x21, "a buffer is not plain bytes");
  return create(__func__, buffer, description[0]);
}

STAND_IN_EXPORT int AHardwareBuffer_lock(HardwareBuffer* buffer, std::uint64_t /*usage*/, std::int32_t /*fence*/,
                                         const void* /*area*/, void** data) {
  buffer->is_locked = true;
  *data = buffer->data;
  return 0;
}

STAND_IN_EXPORT int AHardwareBuffer_unlock(HardwareBuffer* buffer, std::int32_t* /*fence*/) {
  buffer->is_locked = false;
  return 0;
}

STAND_IN_EXPORT void AHardwareBuffer_release(HardwareBuffer* buffer) {
  require(!buffer->is_locked, "a locked buffer was released");
  delete buffer;
}

STAND_IN_EXPORT int NeuronExecution_compute(Execution* execution) {
  if (const int fault = note(__func__)) return fault;
  stand_in::Parts request{static_cast<const Compilation*>(execution->parent)->record};
  request.insert(request.end(), execution->inputs.begin(), execution->inputs.end());
  const stand_in::Parts results = stand_in::evaluate(request);
  require(std::ranges::equal(results, execution->outputs, {}, std::ranges::size, std::ranges::size),
          "the outputs' buffers do not fit");
  for (std::size_t i = 0; i < results.size(); ++i) std::ranges::copy(results[i], execution->outputs[i].begin());
  return 0;
}

STAND_IN_EXPORT void NeuronModel_free(Model* model) { delete model; }
STAND_IN_EXPORT void NeuronCompilation_free(Compilation* compilation) { delete compilation; }
STAND_IN_EXPORT void NeuronExecution_free(Execution* execution) { delete execution; }

// Only LiteRT calls the rest.
STAND_IN_EXPORT int NeuronCompilation_createWithOptions(Model* model, Compilation** compilation, const char* /*text*/) {
  return NeuronCompilation_create(model, compilation);
}

STAND_IN_EXPORT int NeuronCompilation_getSupportedOperations(Compilation* compilation, std::uint32_t count,
                                                             bool* supported) {
  return report_support(__func__, compilation->model(), supported, count);
}

STAND_IN_EXPORT int NeuronModel_setName(Model* /*model*/, const char* /*name*/) { return 0; }
STAND_IN_EXPORT int NeuronCompilation_setPriority(Compilation* /*compilation*/, std::int32_t /*priority*/) { return 0; }
STAND_IN_EXPORT int NeuronCompilation_setOptimizationHint(Compilation* /*compilation*/, std::uint32_t /*hint*/) {
  return 0;
}
STAND_IN_EXPORT int NeuronCompilation_setOptimizationString(Compilation* /*compilation*/, const char* /*text*/) {
  return 0;
}
// NOLINTEND(readability-identifier-naming)
