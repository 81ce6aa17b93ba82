// What this backend uses of Apple's: the Objective-C runtime, Foundation, Core ML and its package format. These
// declarations are our own; docs/backends.md says where the facts come from, and sdk_check.mm checks them.
#pragma once

#include <cstdint>

namespace nopal::coreml::api {

// ---- The runtime

constexpr const char* kFramework = "/System/Library/Frameworks/CoreML.framework/CoreML";

using Object = struct OpaqueObject*;  // a class is one too
using Selector = const struct OpaqueSelector*;
using Integer = std::intptr_t;
using Size = std::uintptr_t;

template <class Signature>
struct Function {
  const char* name;
};

constexpr Function<Object(const char*)> kFindClass{"objc_getClass"};
constexpr Function<Selector(const char*)> kFindSelector{"sel_registerName"};
constexpr Function<bool(Object, Selector)> kHasMethod{"class_respondsToSelector"};
constexpr Function<void()> kSend{"objc_msgSend"};  // called as the method's own type
constexpr Function<Object(Object)> kAllocate{"objc_alloc"};
constexpr Function<Object(Object)> kRetain{"objc_retain"};
constexpr Function<void(Object)> kRelease{"objc_release"};
constexpr Function<Object(Object)> kAutorelease{"objc_autorelease"};
constexpr Function<void*()> kPushPool{"objc_autoreleasePoolPush"};
constexpr Function<void(void*)> kPopPool{"objc_autoreleasePoolPop"};

// A closure, as Clang lays it out. A method that keeps one copies `size` bytes of it.
struct BlockDescriptor {
  unsigned long reserved;
  unsigned long size;
};

template <class... Parameters>
struct Block {
  Object object() { return reinterpret_cast<Object>(this); }

  const void* type;
  int flags, reserved;
  void (*invoke)(Block*, Parameters...);
  const BlockDescriptor* descriptor;
  const void* captured;
};

constexpr const char* kStackBlock = "_NSConcreteStackBlock";

// ---- Methods. A last Object* receives an NSError, if the result is null.

template <class Signature>
struct Method {
  const char* owner;
  const char* selector;
};

template <class Signature>
struct ClassMethod : Method<Signature> {};

template <class Signature>
struct Initializer : Method<Signature> {};

constexpr Method<bool(Object)> kIsA{"NSObject", "isKindOfClass:"};
constexpr ClassMethod<Object(const char*)> kString{"NSString", "stringWithUTF8String:"};
constexpr Method<const char*()> kCharacters{"NSString", "UTF8String"};
constexpr ClassMethod<Object(long long)> kNumber{"NSNumber", "numberWithLongLong:"};
constexpr Method<long long()> kNumberValue{"NSNumber", "longLongValue"};
constexpr ClassMethod<Object(const Object*, Size)> kArray{"NSArray", "arrayWithObjects:count:"};
constexpr Method<Size()> kCount{"NSArray", "count"};
constexpr Method<Object(Size)> kElement{"NSArray", "objectAtIndex:"};
constexpr ClassMethod<Object(const Object*, const Object*, Size)> kDictionary{"NSDictionary",
                                                                              "dictionaryWithObjects:forKeys:count:"};
constexpr Method<Object(Object)> kLookUp{"NSDictionary", "objectForKey:"};
constexpr ClassMethod<Object(Object)> kUrl{"NSURL", "fileURLWithPath:"};
constexpr Method<Object()> kPath{"NSURL", "path"};
constexpr Method<Object()> kErrorDomain{"NSError", "domain"};
constexpr Method<Integer()> kErrorCode{"NSError", "code"};
constexpr Method<Object()> kErrorText{"NSError", "localizedDescription"};
constexpr Method<Object()> kErrorDetails{"NSError", "userInfo"};
constexpr ClassMethod<Object()> kProcess{"NSProcessInfo", "processInfo"};
constexpr Method<Object()> kSystemVersion{"NSProcessInfo", "operatingSystemVersionString"};

constexpr ClassMethod<Object()> kDevices{"MLModel", "availableComputeDevices"};
constexpr Method<Integer()> kCoreCount{"MLNeuralEngineComputeDevice", "totalCoreCount"};
constexpr ClassMethod<Object(Object, Object*)> kCompile{"MLModel", "compileModelAtURL:error:"};
constexpr ClassMethod<Object(Object, Object, Object*)> kLoad{"MLModel", "modelWithContentsOfURL:configuration:error:"};
constexpr Method<Object(Object, Object, Object*)> kPredict{"MLModel", "predictionFromFeatures:options:error:"};
constexpr Method<Object()> kNewState{"MLModel", "newState"};  // which the caller must release
constexpr Method<Object(Object, Object, Object, Object*)> kPredictWithState{
    "MLModel", "predictionFromFeatures:usingState:options:error:"};
constexpr Method<void(Object, Object)> kEditState{"MLState", "getMultiArrayForStateNamed:handler:"};
constexpr Initializer<Object()> kConfiguration{"MLModelConfiguration", "init"};
constexpr Method<void(Integer)> kSetUnits{"MLModelConfiguration", "setComputeUnits:"};
constexpr Method<void(Object)> kSetFunction{"MLModelConfiguration", "setFunctionName:"};
constexpr Initializer<Object()> kOptions{"MLPredictionOptions", "init"};
constexpr Method<void(Object)> kSetBackings{"MLPredictionOptions", "setOutputBackings:"};
constexpr Initializer<Object(Object, Object*)> kFeatures{"MLDictionaryFeatureProvider", "initWithDictionary:error:"};
constexpr Method<Object(Object)> kFeature{"MLFeatureProvider", "featureValueForName:"};
constexpr Method<Object()> kTensorValue{"MLFeatureValue", "multiArrayValue"};
constexpr Initializer<Object(void*, Object, Integer, Object, Object, Object*)> kTensor{
    "MLMultiArray", "initWithDataPointer:shape:dataType:strides:deallocator:error:"};
constexpr Method<void*()> kData{"MLMultiArray", "dataPointer"};
constexpr Method<Integer()> kElementType{"MLMultiArray", "dataType"};
constexpr Method<Object()> kShape{"MLMultiArray", "shape"};
constexpr Method<Object()> kStrides{"MLMultiArray", "strides"};

constexpr ClassMethod<void(Object, Object, Object)> kLoadPlan{"MLComputePlan",
                                                              "loadContentsOfURL:configuration:completionHandler:"};
constexpr Method<Object()> kStructure{"MLComputePlan", "modelStructure"};
constexpr Method<Object(Object)> kUsage{"MLComputePlan", "computeDeviceUsageForMLProgramOperation:"};
constexpr Method<Object()> kPreferredDevice{"MLComputePlanDeviceUsage", "preferredComputeDevice"};
constexpr Method<Object()> kProgram{"MLModelStructure", "program"};
constexpr Method<Object()> kFunctions{"MLModelStructureProgram", "functions"};
constexpr Method<Object()> kBody{"MLModelStructureProgramFunction", "block"};
constexpr Method<Object()> kOperations{"MLModelStructureProgramBlock", "operations"};
constexpr Method<Object()> kOperatorName{"MLModelStructureProgramOperation", "operatorName"};

constexpr Integer kCpuAndNeuralEngine = 3;
constexpr Integer kHalfArray = 65552;  // in a model's description too

constexpr const char* kUnderlyingError = "NSUnderlyingError";
constexpr const char* kPosixDomain = "NSPOSIXErrorDomain";
constexpr const char* kNeuralEngineDomain = "com.apple.appleneuralengine";

// Core ML moves an op with a longer axis to the CPU, without a word.
constexpr std::uint32_t kMaxAxisLength = 16384;
// A state with rows of another length may fail to load.
constexpr std::uint32_t kStateAlignment = 32;

// ---- The package, for iOS 18 and macOS 15

constexpr unsigned kSpecification = 9;
constexpr const char* kOpset = "CoreML8";

// The number of an element's type in a program, and in the weight file.
struct Type {
  unsigned in_program;
  std::uint32_t in_file = 0;
  unsigned bits = 0;
};

constexpr Type kBool{1}, kText{2}, kInt32{23}, kHalf{10, 1, 16};
constexpr Type kIndexTypes[] = {{36, 10, 2}, {35, 11, 4}, {38, 13, 6}, {31, 3, 8}};

constexpr const char* kWeightFile = "@model_path/weights/weight.bin";

struct alignas(64) WeightFileHeader {
  std::uint32_t blob_count = 0;
  std::uint32_t version = 2;
  std::uint64_t unused[7] = {};
};

// Before each blob. A program refers to a blob by the offset of this record.
struct alignas(64) BlobRecord {
  std::uint32_t mark = 0xdeadbeef;
  std::uint32_t type;
  std::uint64_t bytes;
  std::uint64_t data_offset;
  std::uint64_t spare_bits;  // in the last byte
  std::uint64_t unused[4] = {};
};

// Protobuf field numbers, by message. A choice of one alternative is a message too.
namespace field {
// clang-format off
namespace entry { constexpr unsigned kKey = 1, kValue = 2; }  // of any map
namespace model { constexpr unsigned kSpecification = 1, kDescription = 2, kProgram = 502; }
namespace description { constexpr unsigned kFunctions = 20, kDefaultFunction = 21; }
namespace signature { constexpr unsigned kName = 1, kInputs = 2, kOutputs = 3, kStates = 6; }
namespace feature { constexpr unsigned kName = 1, kType = 3, kAsArray = 5, kAsState = 8; }
namespace state { constexpr unsigned kContents = 1; }
namespace array { constexpr unsigned kShape = 1, kType = 2; }
namespace program { constexpr unsigned kVersion = 1, kFunctions = 2; }
namespace function { constexpr unsigned kInputs = 1, kOpset = 2, kBlocks = 3; }
namespace block { constexpr unsigned kOutputs = 2, kOperations = 3; }
namespace operation { constexpr unsigned kType = 1, kInputs = 2, kOutputs = 3, kAttributes = 5; }
namespace argument { constexpr unsigned kBindings = 1, kAsName = 1, kAsValue = 2; }
namespace variable { constexpr unsigned kName = 1, kType = 2; }
namespace type { constexpr unsigned kAsTensor = 1, kAsState = 5, kElement = 1, kRank = 2, kAxes = 3, kAsFixed = 1, kLength = 1; }
namespace value { constexpr unsigned kType = 2, kAsImmediate = 3, kAsTensor = 1, kAsBlob = 5; }
namespace tensor { constexpr unsigned kAsInts = 2, kAsBools = 3, kAsTexts = 4, kAsBytes = 7, kElements = 1; }
namespace blob { constexpr unsigned kFile = 1, kOffset = 2; }
// clang-format on
}  // namespace field

}  // namespace nopal::coreml::api
