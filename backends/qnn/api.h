// What this backend uses of the C interface of Qualcomm's AI Engine Direct (QNN), core version 2, on 64-bit machines.
// These declarations are our own; docs/backends.md says where the facts come from, and sdk_check.cpp checks them.
#pragma once

#include <cstdarg>
#include <cstddef>
#include <cstdint>

namespace nopal::qnn::api {

using Handle = void*;
// 0 is success. The low 16 bits of any other value are the code.
using Status = std::uint64_t;

constexpr std::uint32_t kOutOfMemory = 1002;
constexpr std::uint32_t kRestarted = 1007;  // the DSP crashed and came back, and every handle is stale
constexpr std::uint32_t kMismatchedLibraries = 1008;
constexpr std::uint32_t kLinkLost = 1011;

constexpr std::uint32_t kCoreMajor = 2;
constexpr std::uint32_t kHtpBackend = 6;
constexpr std::uint32_t kLogErrors = 1;
constexpr std::uint32_t kUndefined = 0x7fffffff;
constexpr const char* kOpPackage = "qti.aisw";

enum class Role : std::uint32_t { kInput = 0, kOutput = 1, kInternal = 3, kStatic = 4 };
enum class Type : std::uint32_t {
  kInt32 = 0x32,
  kUint32 = 0x132,
  kHalf = 0x216,
  kFloat = 0x232,
  kScaledInt8 = 0x308,
  kScaledUint16 = 0x416,
  kBool = 0x508
};
enum class Memory : std::uint32_t { kOwn = 0, kRegistered = 1 };

// A value is (its integer + offset) * scale.
struct ScaleAndOffset {
  static constexpr std::uint32_t kEncoding = 0;  // for a whole tensor
  float scale;
  std::int32_t offset;
};

struct PerRow {
  static constexpr std::uint32_t kEncoding = 1;
  std::int32_t axis;
  std::uint32_t count;
  const ScaleAndOffset* rows;
};

// The integers still come one a byte; the compiler packs them.
struct NarrowPerRow {
  static constexpr std::uint32_t kEncoding = 3;
  std::uint32_t bits;
  std::int32_t axis;
  std::uint32_t count;
  const float* scales;
  const std::int32_t* offsets;
};

struct Quantization {
  static constexpr std::uint32_t kDefined = 1;
  std::uint32_t definition = kUndefined;
  std::uint32_t encoding = kUndefined;
  union {
    NarrowPerRow narrow{};
    PerRow per_row;
    ScaleAndOffset whole;
  };
};

struct Tensor {
  std::uint32_t version = 2;
  alignas(8) std::uint32_t id = 0;  // given by create_tensor
  const char* name = nullptr;
  Role role = Role::kInternal;
  std::uint32_t format = 0;  // dense
  Type type = Type::kHalf;
  Quantization quantization;
  std::uint32_t rank = 0;
  const std::uint32_t* shape = nullptr;
  Memory memory = Memory::kOwn;
  const void* data = nullptr;  // or the handle of registered memory
  std::uint32_t bytes = 0;
  const std::uint8_t* dynamic_axes = nullptr;
  std::uint32_t sparsity = kUndefined;
  std::uint32_t unused[3] = {};
};

struct Scalar {
  Type type;
  alignas(8) std::uint32_t bits;
};

struct Parameter {
  static constexpr std::uint32_t kScalar = 0, kTensor = 1;
  std::uint32_t kind;
  const char* name;
  union {
    Tensor tensor{};
    Scalar scalar;
  };
};

struct Op {
  std::uint32_t version = 1;
  const char* name;
  const char* package = kOpPackage;
  const char* type;
  std::uint32_t parameter_count;
  const Parameter* parameters;
  std::uint32_t input_count;
  const Tensor* inputs;
  std::uint32_t output_count;
  const Tensor* outputs;
};

// A tensor's place in a block of rpcmem.
struct SharedBuffer {
  std::uint32_t kind = 1;
  std::uint64_t block_bytes;
  std::int32_t descriptor;
  std::uint64_t offset;
  std::uint64_t unused[2] = {};
};

struct MemoryDescription {
  std::uint32_t rank;
  const std::uint32_t* shape;
  const char* layout = nullptr;
  Type type;
  std::uint32_t kind = 2;  // one that only the HTP knows
  const SharedBuffer* buffer;
  std::uint64_t unused = 0;
};

constexpr const char* kRpcLibrary = "libcdsprpc.so";
constexpr int kSystemHeap = 25;
constexpr std::uint32_t kCachedMemory = 1;
constexpr const char* kAllocateShared = "rpcmem_alloc";
using AllocateShared = void*(int heap, std::uint32_t flags, int bytes);
constexpr const char* kFindDescriptor = "rpcmem_to_fd";
using FindDescriptor = int(void* data);
constexpr const char* kFreeShared = "rpcmem_free";
using FreeShared = void(void* data);

// Of a device or a context. Lists of them end in a null pointer.
struct Setting {
  std::uint32_t option = 0;  // one that only the HTP knows
  const void* value;
};
using Settings = const Setting* const*;

// Older releases read the model from the first place, and newer ones from the second.
struct ChipSetting {
  std::uint32_t option = 0;
  std::uint32_t models[2];
  std::uint32_t unused = 0;
};

struct SharedWeightsSetting {
  std::uint32_t option = 1;
  alignas(8) bool enabled = true;
  std::uint64_t unused = 0;
};

struct Chip {
  const char* name;
  std::uint32_t model;
};
// Those with Hexagon v69 or later, which have half precision.
constexpr Chip kChips[] = {{"SM8450", 36}, {"SM8550", 43}, {"SM8650", 57}, {"SM8750", 69}, {"SM8850", 87}};

// Asks for fixed clocks, or with `scaling` for clocks between two corners.
struct PowerVote {
  static constexpr std::uint32_t kIdle = 0x30, kSustained = 0x80, kBurst = 0xa0;
  struct Corners {
    std::uint32_t is_set = 1;
    std::uint32_t lowest, target, highest;
  };

  std::uint32_t option = 1;
  std::uint32_t voter;
  std::uint32_t sets_scaling = 1, scaling = 0;
  std::uint32_t mode = 0x10;  // performance
  std::uint32_t sets_wake_time = 1, wake_microseconds = 40;
  std::uint32_t sets_sleep = 0, never_sleeps = 0;
  Corners bus, core;
};

struct Infrastructure {
  std::uint32_t kind;
  Status (*create_voter)(std::uint32_t device, std::uint32_t core, std::uint32_t* voter);
  Status (*destroy_voter)(std::uint32_t voter);
  Status (*vote)(std::uint32_t voter, const PowerVote* const* votes);
};

struct Version {
  std::uint32_t major, minor, patch;
};

struct Provider {
  std::uint32_t backend;
  const char* name;
  Version core;
  Version own;
  void (*functions[44])();  // and more that are not used here
};

constexpr const char* kListProviders = "QnnInterface_getProviders";
using ListProviders = Status(const Provider* const** providers, std::uint32_t* count);
using Logger = void(const char* format, std::uint32_t level, std::uint64_t time, std::va_list arguments);

// One of a provider's functions.
template <class... Arguments>
struct Function {
  using Pointer = Status (*)(Arguments...);
  Pointer in(const Provider& provider) const { return reinterpret_cast<Pointer>(provider.functions[slot]); }

  std::size_t slot;
  const char* name;
};

// The handles that follow an op's or a buffer's arguments are for profiling and cancelling, and may be null.
constexpr Function<Handle, Settings, Handle*> kCreateBackend{1, "backendCreate"};
constexpr Function<const char**> kGetBuild{4, "backendGetBuildId"};
constexpr Function<Handle, Op> kValidateOp{7, "backendValidateOpConfig"};
constexpr Function<Handle> kFreeBackend{8, "backendFree"};
constexpr Function<Handle, Handle, Settings, Handle*> kCreateContext{9, "contextCreate"};
constexpr Function<Handle, std::uint64_t*> kGetBinarySize{11, "contextGetBinarySize"};
constexpr Function<Handle, void*, std::uint64_t, std::uint64_t*> kGetBinary{12, "contextGetBinary"};
constexpr Function<Handle, Handle, Settings, const void*, std::uint64_t, Handle*, Handle> kLoadContext{
    13, "contextCreateFromBinary"};
constexpr Function<Handle, Handle> kFreeContext{14, "contextFree"};
constexpr Function<Handle, const char*, Settings, Handle*> kCreateGraph{15, "graphCreate"};
constexpr Function<Handle, Op> kAddOp{18, "graphAddNode"};
constexpr Function<Handle, Handle, Handle> kFinalizeGraph{19, "graphFinalize"};
constexpr Function<Handle, const char*, Handle*> kFindGraph{20, "graphRetrieve"};
constexpr Function<Handle, const Tensor*, std::uint32_t, Tensor*, std::uint32_t, Handle, Handle> kExecuteGraph{
    21, "graphExecute"};
constexpr Function<Handle, Tensor*> kCreateTensor{24, "tensorCreateGraphTensor"};
constexpr Function<Logger*, std::uint32_t, Handle*> kCreateLog{25, "logCreate"};
constexpr Function<Handle> kFreeLog{27, "logFree"};
constexpr Function<Handle, const MemoryDescription*, std::uint32_t, Handle*> kRegisterMemory{35, "memRegister"};
constexpr Function<const Handle*, std::uint32_t> kDeregisterMemory{36, "memDeRegister"};
constexpr Function<const Infrastructure**> kGetInfrastructure{39, "deviceGetInfrastructure"};
constexpr Function<Handle, Settings, Handle*> kCreateDevice{40, "deviceCreate"};
constexpr Function<Handle> kFreeDevice{43, "deviceFree"};

static_assert(sizeof(Quantization) == 40 && sizeof(Tensor) == 144 && sizeof(Parameter) == 160 && sizeof(Op) == 80);
static_assert(sizeof(ChipSetting) == 16 && sizeof(SharedWeightsSetting) == 24 && sizeof(PowerVote) == 68);
static_assert(sizeof(MemoryDescription) == 48);

}  // namespace nopal::qnn::api
