// What this backend uses of the C interface of MediaTek's Neuron adapter. These declarations are our own;
// docs/backends.md says where the facts come from, and sdk_check.cpp checks them.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace nopal::neuropilot::api {

struct Device;
struct Model;
struct Compilation;
struct Execution;
struct Memory;
struct HardwareBuffer;

// Every function but those that free returns one.
enum class Result : int {
  kSuccess = 0,
  kOutOfMemory = 1,
  kBadData = 4,
  kBadVersion = 8,
  kNoDevice = 10,
  kLateForNow = 11,
  kLateForGood = 12,
  kExhaustedForNow = 13,
  kExhaustedForGood = 14,
  kDriverDied = 15
};

enum class Type : std::int32_t {
  kFloat = 0,
  kInt = 1,
  kUnsigned = 2,
  kFloats = 3,
  kInts = 4,
  kBool = 6,
  kScaledInt8s = 11,   // with a scale for each row
  kScaledInt4s = 9011  // likewise, and still one a byte
};

struct Operation {
  std::int32_t code;
  const char* name;
};

constexpr Operation kAdd{0, "ADD"};
constexpr Operation kConcat{2, "CONCATENATION"};
constexpr Operation kLinear{9, "FULLY_CONNECTED"};
constexpr Operation kSigmoid{14, "LOGISTIC"};
constexpr Operation kMultiply{18, "MUL"};
constexpr Operation kReshape{22, "RESHAPE"};
constexpr Operation kSoftmax{25, "SOFTMAX"};
constexpr Operation kTanh{28, "TANH"};
constexpr Operation kDivide{30, "DIV"};
constexpr Operation kMean{31, "MEAN"};
constexpr Operation kSubtract{36, "SUB"};
constexpr Operation kTranspose{37, "TRANSPOSE"};
constexpr Operation kAbs{38, "ABS"};
constexpr Operation kMaximum{65, "MAXIMUM"};
constexpr Operation kLargest{77, "REDUCE_MAX"};
constexpr Operation kInverseRoot{83, "RSQRT"};
constexpr Operation kSlice{86, "SLICE"};
constexpr Operation kMatmul{102, "BATCH_MATMUL"};
constexpr Operation kGelu{109, "GELU_V2"};

constexpr std::int32_t kNoActivation = 0;
constexpr std::int32_t kLowPower = 0, kSustainedSpeed = 2;
constexpr std::uint8_t kFullBoost = 100;

struct OperandType {
  Type type;
  std::uint32_t rank = 0;
  const std::uint32_t* shape = nullptr;
  float scale = 0;
  std::int32_t zero = 0;
};

struct Scales {
  std::uint32_t axis;
  std::uint32_t count;
  const float* values;
};

// Early adapters write four bytes.
struct alignas(4) Version {
  std::uint8_t major, minor, patch;

  auto operator<=>(const Version&) const = default;
};

constexpr Version kFirstWithInt4Scales{8, 2, 28};
constexpr const char* kAcceleratorName = "mdla";  // in the name of the APU's matrix engine

// In the order to try them. Where the helper's number is at least kRevisedFrom, the revised library comes first.
constexpr const char* kLibraries[] = {"libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.so",
                                      "libneuron_adapter_mgvi.so", "libneuron_adapter.so"};
constexpr const char* kRevisedLibrary = "libneuronusdk_adapter.9.mtk.so";
constexpr const char* kHelperLibrary = "libneuron_sys_util.mtk.so";
constexpr const char* kGetMagicNumber = "NeuronService_getNeuroPilotMagicNumber";
using GetMagicNumber = Result(std::int32_t*);
constexpr std::int32_t kRevisedFrom = 300;

template <class... Parameters>
struct Function {
  const char* name;
};

template <class Handle>
struct Free {
  const char* name;
};

// A list of operands is a count and a pointer.
using Count = std::uint32_t;
using Indices = const std::uint32_t*;

constexpr Function<Version*> kGetVersion{"Neuron_getVersion"};
constexpr Function<Model**> kCreateModel{"NeuronModel_create"};
constexpr Function<Model*, const OperandType*> kAddOperand{"NeuronModel_addOperand"};
// It copies a value of up to 128 bytes, and keeps a pointer to any other.
constexpr Function<Model*, std::int32_t, const void*, std::size_t> kSetValue{"NeuronModel_setOperandValue"};
constexpr Function<Model*, std::int32_t, const Scales*> kSetScales{"NeuronModel_setOperandSymmPerChannelQuantParams"};
constexpr Function<Model*, std::int32_t, Count, Indices, Count, Indices> kAddOperation{"NeuronModel_addOperation"};
constexpr Function<Model*, Count, Indices, Count, Indices> kSetEnds{"NeuronModel_identifyInputsAndOutputs"};
constexpr Function<Model*, bool> kAllowHalves{"NeuronModel_relaxComputationFloat32toFloat16"};
constexpr Function<Model*> kFinishModel{"NeuronModel_finish"};
constexpr Function<Model*, Compilation**> kCreateCompilation{"NeuronCompilation_create"};
constexpr Function<Compilation*> kCompile{"NeuronCompilation_finish"};
constexpr Function<Compilation*, Execution**> kCreateExecution{"NeuronExecution_create"};
constexpr Function<Execution*, std::int32_t, const OperandType*, const void*, std::size_t> kSetInput{
    "NeuronExecution_setInput"};
constexpr Function<Execution*, std::int32_t, const OperandType*, void*, std::size_t> kSetOutput{
    "NeuronExecution_setOutput"};
constexpr Function<Execution*> kCompute{"NeuronExecution_compute"};
constexpr Free<Model> kFreeModel{"NeuronModel_free"};
constexpr Free<Compilation> kFreeCompilation{"NeuronCompilation_free"};
constexpr Free<Execution> kFreeExecution{"NeuronExecution_free"};

// An adapter may lack these.
constexpr Function<Count*> kCountDevices{"Neuron_getDeviceCount"};
constexpr Function<std::uint32_t, Device**> kGetDevice{"Neuron_getDevice"};
constexpr Function<const Device*, const char**> kGetDeviceName{"NeuronDevice_getName"};
constexpr Function<Model*, bool*, Count> kGetSupport{"NeuronModel_getSupportedOperations"};
constexpr Function<Compilation*, std::int32_t> kSetPreference{"NeuronCompilation_setPreference"};
constexpr Function<Compilation*, std::size_t*> kGetSavedSize{"NeuronCompilation_getCompiledNetworkSize"};
constexpr Function<Compilation*, void*, std::size_t> kSave{"NeuronCompilation_storeCompiledNetwork"};
constexpr Function<Model**, Compilation**, const void*, std::size_t> kRestore{"NeuronModel_restoreFromCompiledNetwork"};
constexpr Function<Execution*, std::uint8_t> kSetBoost{"NeuronExecution_setBoostHint"};
constexpr Function<const HardwareBuffer*, Memory**> kCreateMemory{"NeuronMemory_createFromAHardwareBuffer"};
constexpr Free<Memory> kFreeMemory{"NeuronMemory_free"};
// What an input or an output takes in shared memory, with the APU's padding.
constexpr Function<Compilation*, std::int32_t, std::size_t*> kGetInputBytes{"NeuronCompilation_getInputPaddedSize"};
constexpr Function<Compilation*, std::int32_t, std::size_t*> kGetOutputBytes{"NeuronCompilation_getOutputPaddedSize"};
using SetMemory = Function<Execution*, std::uint32_t, const OperandType*, const Memory*, std::size_t, std::size_t>;
constexpr SetMemory kSetInputMemory{"NeuronExecution_setInputFromMemory"};
constexpr SetMemory kSetOutputMemory{"NeuronExecution_setOutputFromMemory"};

// Android's hardware buffers, which the NDK documents. This one is plain bytes, which the CPU often reads and writes.
struct BufferDescription {
  std::uint32_t bytes;
  std::uint32_t height = 1, layers = 1, format = 0x21;
  std::uint64_t usage = 0x33;
  std::uint64_t unused[2] = {};
};

constexpr const char* kBufferLibrary = "libandroid.so";
constexpr const char* kAllocateBuffer = "AHardwareBuffer_allocate";
using AllocateBuffer = int(const BufferDescription*, HardwareBuffer**);
constexpr const char* kLockBuffer = "AHardwareBuffer_lock";
using LockBuffer = int(HardwareBuffer*, std::uint64_t usage, std::int32_t fence, const void* area, void** data);
constexpr const char* kUnlockBuffer = "AHardwareBuffer_unlock";
using UnlockBuffer = int(HardwareBuffer*, std::int32_t* fence);
constexpr const char* kReleaseBuffer = "AHardwareBuffer_release";
using ReleaseBuffer = void(HardwareBuffer*);

}  // namespace nopal::neuropilot::api
