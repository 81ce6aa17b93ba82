// Checks api.h against MediaTek's own header, at compile time. It is built only with -DNOPAL_NEUROPILOT_SDK=FOLDER.
#include <NeuronAdapter.h>

#include <string_view>
#include <type_traits>

#include "backends/neuropilot/api.h"
#include "backends/npu/sdk_check.h"

namespace nopal::neuropilot::api {
namespace {

template <class Ours, class Theirs>
constexpr bool kAlike = sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;

// Only named in decltype, so that nothing of MediaTek's is linked.
template <class... Ours, class... Theirs>
std::bool_constant<(kAlike<Ours, Theirs> && ...)> agree(Function<Ours...> ours, int (*theirs)(Theirs...));
template <class Ours, class Theirs>
std::true_type agree(Free<Ours> ours, void (*theirs)(Theirs*));

#define SAME_NUMBER(ours, theirs) static_assert(npu::same(ours, NEURON_##theirs))
#define SAME_OPERATION(ours, theirs) \
  static_assert((ours).code == NEURON_##theirs && std::string_view((ours).name) == #theirs)
#define SAME_FUNCTION(ours, theirs) \
  static_assert(decltype(agree(ours, theirs))::value && std::string_view((ours).name) == #theirs)

SAME_NUMBER(Result::kSuccess, NO_ERROR);
SAME_NUMBER(Result::kOutOfMemory, OUT_OF_MEMORY);
SAME_NUMBER(Result::kBadData, BAD_DATA);
SAME_NUMBER(Result::kBadVersion, BAD_VERSION);
SAME_NUMBER(Result::kNoDevice, UNAVAILABLE_DEVICE);
SAME_NUMBER(Result::kLateForNow, MISSED_DEADLINE_TRANSIENT);
SAME_NUMBER(Result::kLateForGood, MISSED_DEADLINE_PERSISTENT);
SAME_NUMBER(Result::kExhaustedForNow, RESOURCE_EXHAUSTED_TRANSIENT);
SAME_NUMBER(Result::kExhaustedForGood, RESOURCE_EXHAUSTED_PERSISTENT);
SAME_NUMBER(Result::kDriverDied, DEAD_OBJECT);
SAME_NUMBER(Type::kFloat, FLOAT32);
SAME_NUMBER(Type::kInt, INT32);
SAME_NUMBER(Type::kUnsigned, UINT32);
SAME_NUMBER(Type::kFloats, TENSOR_FLOAT32);
SAME_NUMBER(Type::kInts, TENSOR_INT32);
SAME_NUMBER(Type::kBool, BOOL);
SAME_NUMBER(Type::kScaledInt8s, TENSOR_QUANT8_SYMM_PER_CHANNEL);
SAME_NUMBER(kNoActivation, FUSED_NONE);
SAME_NUMBER(kLowPower, PREFER_LOW_POWER);
SAME_NUMBER(kSustainedSpeed, PREFER_SUSTAINED_SPEED);

SAME_OPERATION(kAdd, ADD);
SAME_OPERATION(kConcat, CONCATENATION);
SAME_OPERATION(kLinear, FULLY_CONNECTED);
SAME_OPERATION(kSigmoid, LOGISTIC);
SAME_OPERATION(kMultiply, MUL);
SAME_OPERATION(kReshape, RESHAPE);
SAME_OPERATION(kSoftmax, SOFTMAX);
SAME_OPERATION(kTanh, TANH);
SAME_OPERATION(kDivide, DIV);
SAME_OPERATION(kMean, MEAN);
SAME_OPERATION(kSubtract, SUB);
SAME_OPERATION(kTranspose, TRANSPOSE);
SAME_OPERATION(kAbs, ABS);
SAME_OPERATION(kMaximum, MAXIMUM);
SAME_OPERATION(kLargest, REDUCE_MAX);
SAME_OPERATION(kInverseRoot, RSQRT);
SAME_OPERATION(kSlice, SLICE);
SAME_OPERATION(kMatmul, BATCH_MATMUL);
SAME_OPERATION(kGelu, GELU_V2);

static_assert(sizeof(OperandType) == sizeof(NeuronOperandType) && sizeof(Version) >= sizeof(NeuronRuntimeVersion));
SAME_PLACE(OperandType, rank, NeuronOperandType, dimensionCount);
SAME_PLACE(OperandType, shape, NeuronOperandType, dimensions);
SAME_PLACE(OperandType, scale, NeuronOperandType, scale);
SAME_PLACE(OperandType, zero, NeuronOperandType, zeroPoint);
SAME_PLACE(Scales, axis, NeuronSymmPerChannelQuantParams, channelDim);
SAME_PLACE(Scales, count, NeuronSymmPerChannelQuantParams, scaleCount);
SAME_PLACE(Scales, values, NeuronSymmPerChannelQuantParams, scales);
SAME_PLACE(Version, minor, NeuronRuntimeVersion, minor);
SAME_PLACE(Version, patch, NeuronRuntimeVersion, patch);

SAME_FUNCTION(kGetVersion, Neuron_getVersion);
SAME_FUNCTION(kCreateModel, NeuronModel_create);
SAME_FUNCTION(kAddOperand, NeuronModel_addOperand);
SAME_FUNCTION(kSetValue, NeuronModel_setOperandValue);
SAME_FUNCTION(kSetScales, NeuronModel_setOperandSymmPerChannelQuantParams);
SAME_FUNCTION(kAddOperation, NeuronModel_addOperation);
SAME_FUNCTION(kSetEnds, NeuronModel_identifyInputsAndOutputs);
SAME_FUNCTION(kAllowHalves, NeuronModel_relaxComputationFloat32toFloat16);
SAME_FUNCTION(kFinishModel, NeuronModel_finish);
SAME_FUNCTION(kCreateCompilation, NeuronCompilation_create);
SAME_FUNCTION(kCompile, NeuronCompilation_finish);
SAME_FUNCTION(kCreateExecution, NeuronExecution_create);
SAME_FUNCTION(kSetInput, NeuronExecution_setInput);
SAME_FUNCTION(kSetOutput, NeuronExecution_setOutput);
SAME_FUNCTION(kCompute, NeuronExecution_compute);
SAME_FUNCTION(kFreeModel, NeuronModel_free);
SAME_FUNCTION(kFreeCompilation, NeuronCompilation_free);
SAME_FUNCTION(kFreeExecution, NeuronExecution_free);
SAME_FUNCTION(kCountDevices, Neuron_getDeviceCount);
SAME_FUNCTION(kGetDevice, Neuron_getDevice);
SAME_FUNCTION(kGetDeviceName, NeuronDevice_getName);
SAME_FUNCTION(kGetSupport, NeuronModel_getSupportedOperations);
SAME_FUNCTION(kSetPreference, NeuronCompilation_setPreference);
SAME_FUNCTION(kGetSavedSize, NeuronCompilation_getCompiledNetworkSize);
SAME_FUNCTION(kSave, NeuronCompilation_storeCompiledNetwork);
SAME_FUNCTION(kRestore, NeuronModel_restoreFromCompiledNetwork);
SAME_FUNCTION(kSetBoost, NeuronExecution_setBoostHint);
SAME_FUNCTION(kFreeMemory, NeuronMemory_free);
SAME_FUNCTION(kGetInputBytes, NeuronCompilation_getInputPaddedSize);
SAME_FUNCTION(kGetOutputBytes, NeuronCompilation_getOutputPaddedSize);
SAME_FUNCTION(kSetInputMemory, NeuronExecution_setInputFromMemory);
SAME_FUNCTION(kSetOutputMemory, NeuronExecution_setOutputFromMemory);
#if defined(__ANDROID__)
SAME_FUNCTION(kCreateMemory, NeuronMemory_createFromAHardwareBuffer);
#endif

}  // namespace
}  // namespace nopal::neuropilot::api
