// Checks api.h against Qualcomm's own headers, at compile time. It is built only with -DNOPAL_QNN_SDK=FOLDER.
#include <HTP/QnnHtpContext.h>
#include <HTP/QnnHtpDevice.h>
#include <HTP/QnnHtpMem.h>
#include <QnnInterface.h>
#include <QnnOpDef.h>

#include <string_view>

#include "backends/npu/sdk_check.h"
#include "backends/qnn/api.h"

namespace nopal::qnn::api {
namespace {

using npu::same;

template <class... Ours, class Result, class... Theirs>
constexpr bool same_signature(const Function<Ours...>& /*ours*/, Result (* /*theirs*/)(Theirs...)) {
  return sizeof(Result) == sizeof(Status) && ((sizeof(Ours) == sizeof(Theirs)) && ...);
}

#define SAME_FUNCTION(ours, theirs)                                                        \
  static_assert((ours).slot * sizeof(void*) == offsetof(QNN_INTERFACE_VER_TYPE, theirs) && \
                same_signature(ours, decltype(QNN_INTERFACE_VER_TYPE::theirs){}))

static_assert(same(kCoreMajor, QNN_API_VERSION_MAJOR));
SAME_PLACE(Provider, backend, QnnInterface_t, backendId);
SAME_PLACE(Provider, core, QnnInterface_t, apiVersion);
SAME_PLACE(Provider, functions, QnnInterface_t, QNN_INTERFACE_VER_NAME);
SAME_FUNCTION(kCreateBackend, backendCreate);
SAME_FUNCTION(kGetBuild, backendGetBuildId);
SAME_FUNCTION(kValidateOp, backendValidateOpConfig);
SAME_FUNCTION(kFreeBackend, backendFree);
SAME_FUNCTION(kCreateContext, contextCreate);
SAME_FUNCTION(kGetBinarySize, contextGetBinarySize);
SAME_FUNCTION(kGetBinary, contextGetBinary);
SAME_FUNCTION(kLoadContext, contextCreateFromBinary);
SAME_FUNCTION(kFreeContext, contextFree);
SAME_FUNCTION(kCreateGraph, graphCreate);
SAME_FUNCTION(kAddOp, graphAddNode);
SAME_FUNCTION(kFinalizeGraph, graphFinalize);
SAME_FUNCTION(kFindGraph, graphRetrieve);
SAME_FUNCTION(kExecuteGraph, graphExecute);
SAME_FUNCTION(kCreateTensor, tensorCreateGraphTensor);
SAME_FUNCTION(kCreateLog, logCreate);
SAME_FUNCTION(kFreeLog, logFree);
SAME_FUNCTION(kRegisterMemory, memRegister);
SAME_FUNCTION(kDeregisterMemory, memDeRegister);
SAME_FUNCTION(kGetInfrastructure, deviceGetInfrastructure);
SAME_FUNCTION(kCreateDevice, deviceCreate);
SAME_FUNCTION(kFreeDevice, deviceFree);

static_assert(sizeof(Tensor) == sizeof(Qnn_Tensor_t) && same(Tensor().version, QNN_TENSOR_VERSION_2));
SAME_PLACE(Tensor, id, Qnn_Tensor_t, v2.id);
SAME_PLACE(Tensor, name, Qnn_Tensor_t, v2.name);
SAME_PLACE(Tensor, role, Qnn_Tensor_t, v2.type);
SAME_PLACE(Tensor, format, Qnn_Tensor_t, v2.dataFormat);
SAME_PLACE(Tensor, type, Qnn_Tensor_t, v2.dataType);
SAME_PLACE(Tensor, quantization, Qnn_Tensor_t, v2.quantizeParams);
SAME_PLACE(Tensor, rank, Qnn_Tensor_t, v2.rank);
SAME_PLACE(Tensor, shape, Qnn_Tensor_t, v2.dimensions);
SAME_PLACE(Tensor, memory, Qnn_Tensor_t, v2.memType);
SAME_PLACE(Tensor, data, Qnn_Tensor_t, v2.clientBuf.data);
SAME_PLACE(Tensor, bytes, Qnn_Tensor_t, v2.clientBuf.dataSize);
SAME_PLACE(Tensor, dynamic_axes, Qnn_Tensor_t, v2.isDynamicDimensions);
SAME_PLACE(Tensor, sparsity, Qnn_Tensor_t, v2.sparseParams);
static_assert(same(Role::kInput, QNN_TENSOR_TYPE_APP_WRITE) && same(Role::kOutput, QNN_TENSOR_TYPE_APP_READ) &&
              same(Role::kInternal, QNN_TENSOR_TYPE_NATIVE) && same(Role::kStatic, QNN_TENSOR_TYPE_STATIC));
static_assert(same(Type::kInt32, QNN_DATATYPE_INT_32) && same(Type::kUint32, QNN_DATATYPE_UINT_32) &&
              same(Type::kHalf, QNN_DATATYPE_FLOAT_16) && same(Type::kFloat, QNN_DATATYPE_FLOAT_32) &&
              same(Type::kScaledInt8, QNN_DATATYPE_SFIXED_POINT_8) && same(Type::kBool, QNN_DATATYPE_BOOL_8));

static_assert(same(Quantization::kDefined, QNN_DEFINITION_DEFINED) && same(kUndefined, QNN_DEFINITION_UNDEFINED));
static_assert(same(Type::kScaledUint16, QNN_DATATYPE_UFIXED_POINT_16));
static_assert(same(ScaleAndOffset::kEncoding, QNN_QUANTIZATION_ENCODING_SCALE_OFFSET));
static_assert(same(PerRow::kEncoding, QNN_QUANTIZATION_ENCODING_AXIS_SCALE_OFFSET));
static_assert(same(NarrowPerRow::kEncoding, QNN_QUANTIZATION_ENCODING_BW_AXIS_SCALE_OFFSET));
SAME_PLACE(Quantization, per_row.count, Qnn_QuantizeParams_t, axisScaleOffsetEncoding.numScaleOffsets);
SAME_PLACE(Quantization, per_row.rows, Qnn_QuantizeParams_t, axisScaleOffsetEncoding.scaleOffset);
SAME_PLACE(Quantization, narrow.bits, Qnn_QuantizeParams_t, bwAxisScaleOffsetEncoding.bitwidth);
SAME_PLACE(Quantization, narrow.count, Qnn_QuantizeParams_t, bwAxisScaleOffsetEncoding.numElements);
SAME_PLACE(Quantization, narrow.scales, Qnn_QuantizeParams_t, bwAxisScaleOffsetEncoding.scales);

static_assert(sizeof(Parameter) == sizeof(Qnn_Param_t) && same(Parameter::kScalar, QNN_PARAMTYPE_SCALAR) &&
              same(Parameter::kTensor, QNN_PARAMTYPE_TENSOR));
SAME_PLACE(Parameter, name, Qnn_Param_t, name);
SAME_PLACE(Parameter, tensor, Qnn_Param_t, tensorParam);
SAME_PLACE(Parameter, scalar.bits, Qnn_Param_t, scalarParam.uint32Value);
static_assert(sizeof(Op) == sizeof(Qnn_OpConfig_t) && std::string_view(kOpPackage) == QNN_OP_PACKAGE_NAME_QTI_AISW);
SAME_PLACE(Op, name, Qnn_OpConfig_t, v1.name);
SAME_PLACE(Op, package, Qnn_OpConfig_t, v1.packageName);
SAME_PLACE(Op, type, Qnn_OpConfig_t, v1.typeName);
SAME_PLACE(Op, parameters, Qnn_OpConfig_t, v1.params);
SAME_PLACE(Op, inputs, Qnn_OpConfig_t, v1.inputTensors);
SAME_PLACE(Op, outputs, Qnn_OpConfig_t, v1.outputTensors);

static_assert(same(Memory::kRegistered, QNN_TENSORMEMTYPE_MEMHANDLE) &&
              same(MemoryDescription{}.kind, QNN_MEM_TYPE_CUSTOM) &&
              same(SharedBuffer{}.kind, QNN_HTP_MEM_SHARED_BUFFER));
SAME_PLACE(MemoryDescription, type, Qnn_MemDescriptor_t, dataType);
SAME_PLACE(MemoryDescription, buffer, Qnn_MemDescriptor_t, customInfo);
SAME_PLACE(SharedBuffer, block_bytes, QnnMemHtp_Descriptor_t, size);
SAME_PLACE(SharedBuffer, descriptor, QnnMemHtp_Descriptor_t, sharedBufferConfig.fd);
SAME_PLACE(SharedBuffer, offset, QnnMemHtp_Descriptor_t, sharedBufferConfig.offset);

SAME_PLACE(Setting, value, QnnDevice_Config_t, customConfig);
SAME_PLACE(Setting, value, QnnContext_Config_t, customConfig);
static_assert(same(ChipSetting{}.option, QNN_HTP_DEVICE_CONFIG_OPTION_SOC));
static_assert(offsetof(QnnHtpDevice_CustomConfig_t, socModel) < offsetof(ChipSetting, unused));
static_assert(same(SharedWeightsSetting().option, QNN_HTP_CONTEXT_CONFIG_OPTION_WEIGHT_SHARING_ENABLED));
SAME_PLACE(SharedWeightsSetting, enabled, QnnHtpContext_CustomConfig_t, weightSharingEnabled);
SAME_PLACE(Infrastructure, create_voter, QnnHtpDevice_Infrastructure_t, perfInfra.createPowerConfigId);
SAME_PLACE(Infrastructure, destroy_voter, QnnHtpDevice_Infrastructure_t, perfInfra.destroyPowerConfigId);
SAME_PLACE(Infrastructure, vote, QnnHtpDevice_Infrastructure_t, perfInfra.setPowerConfig);
SAME_PLACE(PowerVote, mode, QnnHtpPerfInfrastructure_PowerConfig_t, dcvsV3Config.powerMode);
SAME_PLACE(PowerVote, core.highest, QnnHtpPerfInfrastructure_PowerConfig_t, dcvsV3Config.coreVoltageCornerMax);

static_assert(same(kOutOfMemory, QNN_COMMON_ERROR_MEM_ALLOC) && same(kLogErrors, QNN_LOG_LEVEL_ERROR) &&
              same(kRestarted, QNN_COMMON_ERROR_SYSTEM_COMMUNICATION) &&
              same(kMismatchedLibraries, QNN_COMMON_ERROR_INCOMPATIBLE_BINARIES) &&
              same(kLinkLost, QNN_COMMON_ERROR_SYSTEM_COMMUNICATION_FATAL));

}  // namespace
}  // namespace nopal::qnn::api
