// Checks api.h against Apple's own headers, at compile time. It is built only with -DNOPAL_COREML_SDK=ON.
#import <CoreML/CoreML.h>

#include <string_view>
#include <type_traits>

#include "backends/coreml/api.h"

namespace nopal::coreml::api {
namespace {

template <class Theirs, class Result, class... Parameters>
constexpr bool returns(Method<Result(Parameters...)> /*ours*/) {
  if constexpr (std::is_void_v<Result>) {
    return std::is_void_v<Theirs>;
  } else {
    return sizeof(Result) == sizeof(Theirs) && std::is_integral_v<Result> == std::is_integral_v<Theirs>;
  }
}

// Whether it is the selector of a message as it is written below, where each argument is one word.
constexpr bool is_selector_of(std::string_view selector, std::string_view message) {
  for (std::size_t colon = 0; (colon = selector.find(':')) != selector.npos; selector.remove_prefix(colon + 1)) {
    if (!message.starts_with(selector.substr(0, colon + 1))) return false;
    const std::size_t space = message.find(' ');
    message.remove_prefix(space == message.npos ? message.size() : space + 1);
  }
  return selector == message;
}

// The compiler refuses a message that the receiver's header does not declare, or not with such arguments.
#define SAME_METHOD(ours, receiver, message) \
  static_assert(returns<decltype([receiver message])>(ours) && is_selector_of((ours).selector, #message))

// clang-format off
SAME_METHOD(kIsA, (NSObject*)nil, isKindOfClass:Nil);
SAME_METHOD(kString, NSString, stringWithUTF8String:"");
SAME_METHOD(kCharacters, (NSString*)nil, UTF8String);
SAME_METHOD(kNumber, NSNumber, numberWithLongLong:1);
SAME_METHOD(kNumberValue, (NSNumber*)nil, longLongValue);
SAME_METHOD(kArray, NSArray, arrayWithObjects:nullptr count:1);
SAME_METHOD(kCount, (NSArray*)nil, count);
SAME_METHOD(kElement, (NSArray*)nil, objectAtIndex:1);
SAME_METHOD(kDictionary, NSDictionary, dictionaryWithObjects:nullptr forKeys:nullptr count:1);
SAME_METHOD(kLookUp, (NSDictionary*)nil, objectForKey:nil);
SAME_METHOD(kUrl, NSURL, fileURLWithPath:nil);
SAME_METHOD(kPath, (NSURL*)nil, path);
SAME_METHOD(kErrorDomain, (NSError*)nil, domain);
SAME_METHOD(kErrorCode, (NSError*)nil, code);
SAME_METHOD(kErrorText, (NSError*)nil, localizedDescription);
SAME_METHOD(kErrorDetails, (NSError*)nil, userInfo);
SAME_METHOD(kProcess, NSProcessInfo, processInfo);
SAME_METHOD(kSystemVersion, (NSProcessInfo*)nil, operatingSystemVersionString);
SAME_METHOD(kDevices, MLModel, availableComputeDevices);
SAME_METHOD(kCoreCount, (MLNeuralEngineComputeDevice*)nil, totalCoreCount);
SAME_METHOD(kCompile, MLModel, compileModelAtURL:nil error:nullptr);
SAME_METHOD(kLoad, MLModel, modelWithContentsOfURL:nil configuration:nil error:nullptr);
SAME_METHOD(kPredict, (MLModel*)nil, predictionFromFeatures:nil options:nil error:nullptr);
SAME_METHOD(kNewState, (MLModel*)nil, newState);
SAME_METHOD(kPredictWithState, (MLModel*)nil, predictionFromFeatures:nil usingState:nil options:nil error:nullptr);
SAME_METHOD(kEditState, (MLState*)nil, getMultiArrayForStateNamed:nil handler:nil);
SAME_METHOD(kLoadPlan, MLComputePlan, loadContentsOfURL:nil configuration:nil completionHandler:nil);
SAME_METHOD(kStructure, (MLComputePlan*)nil, modelStructure);
SAME_METHOD(kUsage, (MLComputePlan*)nil, computeDeviceUsageForMLProgramOperation:nil);
SAME_METHOD(kPreferredDevice, (MLComputePlanDeviceUsage*)nil, preferredComputeDevice);
SAME_METHOD(kProgram, (MLModelStructure*)nil, program);
SAME_METHOD(kFunctions, (MLModelStructureProgram*)nil, functions);
SAME_METHOD(kBody, (MLModelStructureProgramFunction*)nil, block);
SAME_METHOD(kOperations, (MLModelStructureProgramBlock*)nil, operations);
SAME_METHOD(kOperatorName, (MLModelStructureProgramOperation*)nil, operatorName);
SAME_METHOD(kConfiguration, (MLModelConfiguration*)nil, init);
SAME_METHOD(kSetUnits, (MLModelConfiguration*)nil, setComputeUnits:MLComputeUnitsAll);
SAME_METHOD(kSetFunction, (MLModelConfiguration*)nil, setFunctionName:nil);
SAME_METHOD(kOptions, (MLPredictionOptions*)nil, init);
SAME_METHOD(kSetBackings, (MLPredictionOptions*)nil, setOutputBackings:nil);
SAME_METHOD(kFeatures, (MLDictionaryFeatureProvider*)nil, initWithDictionary:nil error:nullptr);
SAME_METHOD(kFeature, (id<MLFeatureProvider>)nil, featureValueForName:nil);
SAME_METHOD(kTensorValue, (MLFeatureValue*)nil, multiArrayValue);
SAME_METHOD(kTensor, (MLMultiArray*)nil,
            initWithDataPointer:nullptr shape:nil dataType:MLMultiArrayDataTypeFloat16 strides:nil deallocator:nil
            error:nullptr);
SAME_METHOD(kData, (MLMultiArray*)nil, dataPointer);
SAME_METHOD(kShape, (MLMultiArray*)nil, shape);
SAME_METHOD(kStrides, (MLMultiArray*)nil, strides);
// clang-format on

static_assert(sizeof([(MLMultiArray*)nil dataType]) == sizeof(Integer));
static_assert(sizeof(Integer) == sizeof(NSInteger) && sizeof(Size) == sizeof(NSUInteger));
static_assert(kCpuAndNeuralEngine == MLComputeUnitsCPUAndNeuralEngine && kHalfArray == MLMultiArrayDataTypeFloat16);

}  // namespace
}  // namespace nopal::coreml::api
