// Stands in for libQnnHtp.so, and forwards to the one in MEDDLER_LIBRARY. It lists the calls in the file MEDDLER_LOG,
// and with MEDDLER_FAULT="FUNCTION N CODE [TIMES]" fails that function from its Nth call on. It has rpcmem too, which
// the emulator refuses to register; with MEDDLER_SHARES it does that itself, as a chip would.
#include <dlfcn.h>
#include <nopal/plugin.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <span>
#include <sstream>
#include <vector>

#include "backends/qnn/api.h"

namespace nopal::qnn::api {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void note(const char* call) { std::ofstream(variable("MEDDLER_LOG"), std::ios::app) << call << "\n"; }

void* const kLibrary = dlopen(variable("MEDDLER_LIBRARY").c_str(), RTLD_NOW | RTLD_LOCAL);
const Provider* real = nullptr;
std::mutex mutex;
std::vector<std::span<char>> blocks;  // by descriptor

template <const auto& kFunction, class... Arguments>
Status forward(Arguments... arguments) {
  static unsigned calls = 0;
  note(kFunction.name);
  std::string function;
  unsigned first = 0, times = UINT32_MAX;
  Status code = 0;
  std::istringstream(variable("MEDDLER_FAULT")) >> function >> first >> code >> times;
  calls += function == kFunction.name ? 1 : 0;
  const bool fails = function == kFunction.name && calls >= first && calls - first < times;
  return fails ? code : kFunction.in(*real)(arguments...);
}

template <const auto& kFunction, class... Arguments>
void intercept(Provider& provider, const Function<Arguments...>& function) {
  provider.functions[function.slot] = reinterpret_cast<void (*)()>(&forward<kFunction, Arguments...>);
}

// A handle points to the address that it stands for.
Status register_memory(Handle /*context*/, const MemoryDescription* description, std::uint32_t /*count*/,
                       Handle* handle) {
  note(kRegisterMemory.name);
  const std::lock_guard lock(mutex);
  const std::span block = blocks.at(description->buffer->descriptor);
  std::size_t bytes = 2;
  for (const std::uint32_t length : std::span(description->shape, description->rank)) bytes *= length;
  if (description->buffer->block_bytes != block.size() || description->buffer->offset + bytes > block.size())
    std::abort();
  *handle = static_cast<void*>(new char*(block.data() + description->buffer->offset));
  return 0;
}

Status deregister_memory(const Handle* handle, std::uint32_t /*count*/) {
  note(kDeregisterMemory.name);
  delete static_cast<char**>(*handle);
  return 0;
}

std::vector<Tensor> by_address(const Tensor* first, std::uint32_t count) {
  std::vector<Tensor> tensors(first, first + count);
  for (Tensor& tensor : tensors) {
    note(tensor.memory == Memory::kRegistered ? "shared" : "plain");
    if (tensor.memory == Memory::kRegistered) tensor.data = *static_cast<char* const*>(tensor.data);
    tensor.memory = Memory::kOwn;
  }
  return tensors;
}

Status execute(Handle graph, const Tensor* inputs, std::uint32_t input_count, Tensor* outputs,
               std::uint32_t output_count, Handle profile, Handle signal) {
  return forward<kExecuteGraph>(graph, by_address(inputs, input_count).data(), input_count,
                                by_address(outputs, output_count).data(), output_count, profile, signal);
}

Status add_op(Handle graph, Op op) {
  if (op.inputs[0].type == Type::kScaledUint16 && op.outputs[0].type == Type::kScaledUint16) note("integer");
  return kAddOp.in(*real)(graph, op);
}

template <const auto&... kFunctions>
Provider intercepting() {
  Provider provider = *real;
  (intercept<kFunctions>(provider, kFunctions), ...);
  const auto replace = [&](const auto& function, decltype(function.in(provider)) with) {
    provider.functions[function.slot] = reinterpret_cast<void (*)()>(with);
  };
  replace(kExecuteGraph, execute);
  replace(kAddOp, add_op);
  if (variable("MEDDLER_SHARES").empty()) return provider;
  replace(kRegisterMemory, register_memory);
  replace(kDeregisterMemory, deregister_memory);
  return provider;
}

Status list_providers(const Provider* const** providers, std::uint32_t* count) {
  const Status status = reinterpret_cast<ListProviders*>(dlsym(kLibrary, kListProviders))(providers, count);
  real = **providers;
  static const Provider kProvider = intercepting<kCreateLog, kFreeLog, kCreateBackend, kFreeBackend, kCreateDevice,
                                                 kFreeDevice, kCreateContext, kLoadContext, kFreeContext, kGetBinary,
                                                 kValidateOp, kFinalizeGraph, kGetInfrastructure, kRegisterMemory>();
  static const Provider* const kList[] = {&kProvider};
  *providers = kList;
  *count = 1;
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" NPL_EXPORT Status QnnInterface_getProviders(const Provider* const** providers, std::uint32_t* count) {
  return list_providers(providers, count);
}

extern "C" NPL_EXPORT void* rpcmem_alloc(int /*heap*/, std::uint32_t /*flags*/, int bytes) {
  note(__func__);
  const std::lock_guard lock(mutex);
  const auto size = static_cast<std::size_t>(bytes);
  return blocks.emplace_back(static_cast<char*>(std::aligned_alloc(4096, (size / 4096 + 1) * 4096)), size).data();
}

extern "C" NPL_EXPORT int rpcmem_to_fd(void* data) {
  const std::lock_guard lock(mutex);
  int descriptor = static_cast<int>(blocks.size()) - 1;
  while (descriptor >= 0 && blocks[descriptor].data() != data) --descriptor;
  return descriptor;
}

extern "C" NPL_EXPORT void rpcmem_free(void* data) {
  note(__func__);
  std::free(data);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace nopal::qnn::api
