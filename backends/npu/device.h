// All that a vendor's folder provides. It implements Device and Executable, and exports them:
//
//   const npl_plugin* nopal_plugin_entry() {
//     static constexpr std::string_view kKeys[] = {"library"};
//     static const npl_plugin kPlugin = npu::make_plugin<MyDevice, kKeys>("mine", NOPAL_VERSION);
//     return &kPlugin;
//   }
//
// The shared layer answers queries, lowers each span to one Graph a bucket, keeps the compile cache, fills the inputs
// and takes the outputs. Calls come one at a time. To fail, throw: a Failure carries a status such as NPL_UNAVAILABLE
// or NPL_DEVICE_LOST to the host. tests/backends/npu/interpreter.cpp is a whole device, and spells out every primitive.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/npu/elements.h"
#include "backends/npu/failure.h"
#include "backends/npu/graph.h"
#include "backends/npu/options.h"
#include "backends/npu/progress.h"
#include "plugin-api/kit/layout.h"

namespace nopal::npu {

struct Invocation {
  std::size_t graph;
  std::size_t copy;  // of the past: below Traits::sequences
  // Dense, aligned to 64 bytes, and in the order of the graph's. Their addresses may differ from one call to the next.
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
};

// An input of past keys or values: [heads, positions, width]. The strides count elements.
struct PastView {
  Elements elements;
  std::size_t head_stride;
  std::size_t stride;
};

// The compiled graphs of one span. It is destroyed before its device.
class Executable {
 public:
  virtual ~Executable() = default;

  // Allocate nothing that the vendor's library does not force.
  virtual void execute(const Invocation& call) = 0;

  // With Traits::keeps_past, the inputs that are Value::is_past have no buffer, and are written through this before
  // the call. A copy must keep its contents for as long as it is used with the same graph.
  virtual void edit_past(const Invocation& /*call*/, std::size_t /*input*/,
                         const std::function<void(const PastView&)>& /*edit*/) {}

  // What Device::restore needs in a later start; empty to store nothing. The host adds the key and a checksum.
  virtual std::vector<std::byte> save() const = 0;
};

struct Traits {
  std::size_t buffer_bytes(const Shape& shape) const {
    return kit::round_up(element_count(shape) * element_bytes, kit::kLineBytes);
  }

  std::uint32_t kind = NPL_DEVICE_ACCELERATOR;  // NPL_DEVICE_EMULATOR for an emulator or a stand-in
  std::string description;                      // the chip and the library's version; part of the cache's key
  bool shares_weights = false;                  // between the graphs of a span
  std::string target;                           // as in npl_device; empty if nothing can be compiled ahead
  std::uint64_t max_span_bytes = 0;             // likewise
  std::size_t element_bytes = sizeof(Half);     // of inputs and outputs; or those of a float
  bool keeps_past = false;                      // see Executable::edit_past
  // The options of the same names replace these.
  std::uint32_t sequences = 2;  // whose keys and values a span keeps between steps
  // The largest holds the whole input of Whisper's encoder.
  std::vector<std::uint32_t> token_buckets{1, 128, 1536};
  std::vector<std::uint32_t> context_buckets{512, 4096};
};

// Its constructor takes `const Options&`, and loads the vendor's library. Where there is none, it throws
// Failure(NPL_UNAVAILABLE, the reason and the remedy), and quickly: that happens at every start on most machines.
class Device {
 public:
  virtual ~Device() = default;

  virtual Traits traits() const = 0;

  // Why this hardware cannot take an op that the shared layer can lower; null if it can.
  virtual const char* decline_reason(const npl_op& /*op*/) const { return nullptr; }

  // The graphs, and their constants, outlive the result.
  virtual std::unique_ptr<Executable> compile(std::span<const Graph> graphs, const Progress& progress) = 0;
  // `saved` is valid only during the call. If this throws, the entry is dropped and `compile` is called.
  virtual std::unique_ptr<Executable> restore(std::span<const Graph> graphs, std::span<const std::byte> saved,
                                              const Progress& progress) = 0;
  // Follows a Restarted, once every executable is destroyed.
  virtual void reconnect() {}

  // As NPL_EXT_MEMORY has them: on any thread, and null if the driver shares no memory.
  virtual void* allocate(std::size_t /*bytes*/) { return nullptr; }
  virtual void free(void* /*data*/) {}
};

}  // namespace nopal::npu
