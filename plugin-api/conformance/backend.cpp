#include "plugin-api/conformance/backend.h"

#include <dlfcn.h>

#include <cmath>
#include <cstdio>
#include <cstring>

#include "plugin-api/conformance/isolation.h"
#include "plugin-api/kit/busy.h"
#include "plugin-api/kit/weights.h"

namespace nopal::conformance {
namespace {

// How long a device is waited for while another program is using it.
constexpr double kBusySeconds = 5;

struct NotedCall {
  explicit NotedCall(const char* function) { note_call(function); }
  ~NotedCall() { note_call(""); }
};

std::string reason(const char* function, const npl_message& message) {
  const std::size_t length = strnlen(message.text, sizeof message.text);
  require(length > 0, function, " did not return NPL_OK, and gave no message");
  require(length < sizeof message.text, function, " gave a message with no terminating NUL");
  return message.text;
}

void require_ok(const char* function, npl_status status, const npl_message& message) {
  if (status == NPL_OK) return;
  const char* ending = status == NPL_DEVICE_LOST     ? " lost its device: "
                       : status == NPL_OUT_OF_MEMORY ? " ran out of memory: "
                                                     : " failed: ";
  throw std::runtime_error(text(function, ending, reason(function, message)));
}

}  // namespace

const npl_plugin& load_plugin(const std::string& path) {
  const NotedCall call("load");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(text("cannot be loaded: ", dlerror()));
  const auto entry = reinterpret_cast<decltype(&nopal_plugin_entry)>(dlsym(library, "nopal_plugin_entry"));
  require(entry != nullptr, "does not export nopal_plugin_entry");
  const npl_plugin* plugin = entry();
  require(plugin != nullptr, "nopal_plugin_entry returned NULL");
  require(plugin->abi_major == NPL_ABI_MAJOR, "has ABI major version ", plugin->abi_major, ", not ", NPL_ABI_MAJOR);
  require(NPL_HAS(plugin, npl_plugin, release), "npl_plugin.struct_size is too small: ", plugin->struct_size);
  require(plugin->open && plugin->close && plugin->query && plugin->compile && plugin->run && plugin->release,
          "lacks one of open, close, query, compile, run and release");
  require(plugin->name != nullptr && plugin->version != nullptr, "lacks a name or a version");
  return *plugin;
}

void Program::Release::operator()(npl_program* program) const {
  const NotedCall call("release");
  plugin->release(program);
}

void Program::run(const npl_run& run) const {
  const NotedCall call("run");
  npl_message message{};
  const auto run_once = [&] { return handle.get_deleter().plugin->run(handle.get(), &run, &message); };
  require_ok("run", kit::repeat_while_busy(kBusySeconds, run_once), message);
}

Backend::Backend(PluginFile file, HostSettings settings)
    : file_(std::move(file)),
      settings_(settings),
      plugin_(load_plugin(file_.path)),
      team_(settings.threads),
      structs_(settings.struct_growth),
      device_(structs_.blank<npl_device>()) {
  const NotedCall call("open");
  npl_message message{};
  const npl_status status = plugin_.open(make_host(), &handle_, device_, &message);
  if (status == NPL_UNAVAILABLE) throw Unavailable(reason("open", message));
  require_ok("open", status, message);
  if (!is_cpu()) find_features();
}

void Backend::find_features() {
  if ((settings_.features & kOwnCopy) != 0)
    sequences_ = static_cast<const npl_ext_sequences*>(extension(NPL_EXT_SEQUENCES));
  if ((settings_.features & kSharedMemory) != 0)
    memory_ = static_cast<const npl_ext_memory*>(extension(NPL_EXT_MEMORY));
  if (device_->edge_type == NPL_F16) features_ = settings_.features & kHalfEdges;
  if (sequences_ != nullptr) {
    require(NPL_HAS(sequences_, npl_ext_sequences, truncate) && sequences_->truncate,
            NPL_EXT_SEQUENCES " is incomplete");
    features_ |= kOwnCopy;
  }
  if (memory_ == nullptr) return;
  require(NPL_HAS(memory_, npl_ext_memory, holds_state) && memory_->allocate && memory_->free,
          NPL_EXT_MEMORY " is incomplete");
  features_ |= kSharedMemory;
  allocator_ = [this](std::size_t bytes) -> std::shared_ptr<void> {
    const NotedCall call("allocate");
    void* data = memory_->allocate(handle_, bytes);
    require(reinterpret_cast<std::uintptr_t>(data) % 64 == 0,
            "allocate returned memory that is not aligned to 64 bytes");
    if (data == nullptr) return nullptr;
    return {data, [this](void* allocated) { memory_->free(handle_, allocated); }};
  };
}

const Allocator* Backend::allocator(bool for_state) const {
  return memory_ != nullptr && (!for_state || memory_->holds_state != 0) ? &allocator_ : nullptr;
}

void Backend::truncate(std::uint64_t sequence, std::uint32_t position) {
  const NotedCall call("truncate");
  if (sequences_ != nullptr) sequences_->truncate(handle_, sequence, position);
}

Backend::~Backend() {
  const NotedCall call("close");
  plugin_.close(handle_);
}

std::optional<std::string> Backend::decline_reason(const npl_op& op, const npl_limits& limits, bool tapped) {
  const NotedCall call("query");
  Structs structs(settings_.struct_growth);
  const auto* question = structs.copy(npl_question{.op = &op, .typical = structs.copy(limits), .tapped = tapped});
  auto* cost = structs.blank<npl_cost>();
  npl_message message{};
  const npl_status status = plugin_.query(handle_, question, cost, &message);
  if (status == NPL_DECLINED) return reason("query", message);
  require_ok("query", status, message);
  for (const double seconds : {cost->seconds, cost->launch_seconds}) {
    require(std::isfinite(seconds) && seconds >= 0, "query estimated a cost of ", seconds, " seconds");
  }
  return std::nullopt;
}

Program Backend::compile(const npl_span& span) {
  const NotedCall call("compile");
  npl_program* program = nullptr;
  std::uint64_t scratch_bytes = 0;
  npl_message message{};
  ++compiles_;
  reported_.clear();
  const npl_status status = kit::repeat_while_busy(
      kBusySeconds, [&] { return plugin_.compile(handle_, &span, &program, &scratch_bytes, &message); });
  Program made{{status == NPL_OK ? program : nullptr, Program::Release{&plugin_}}, scratch_bytes};
  for (const float done : reported_) require(done >= 0 && done <= 1, "compile reported a progress of ", done);
  if (is_cancelling_ && !reported_.empty() && reported_.front() < 1) {
    require(status == NPL_CANCELLED, "compile did not return NPL_CANCELLED when it was told to stop");
  } else {
    require_ok("compile", status, message);
  }
  return made;
}

bool Backend::compile_and_cancel(const npl_span& span) {
  is_cancelling_ = true;
  compile(span);
  is_cancelling_ = false;
  return !reported_.empty();
}

const void* Backend::extension(const char* name) {
  const NotedCall call("extension");
  const bool present = NPL_HAS(&plugin_, npl_plugin, extension) && plugin_.extension != nullptr;
  return present ? plugin_.extension(handle_, name) : nullptr;
}

const void* Backend::host_extension(const npl_host* host, const char* name) {
  static constexpr auto self = [](const npl_host* of) -> Backend& { return *static_cast<Backend*>(of->context); };
  static constexpr npl_ext_progress kProgress{sizeof kProgress, [](const npl_host* of, float done) -> npl_status {
                                                self(of).reported_.push_back(done);
                                                return self(of).is_cancelling_ ? NPL_CANCELLED : NPL_OK;
                                              }};
  static constexpr npl_ext_cache kCache{
      sizeof kCache,
      [](const npl_host* of, const npl_span*, const char* variant, npl_cache_reader reader,
         void* argument) -> npl_status {
        const auto& entries = self(of).settings_.cache->entries;
        const auto entry = entries.find({self(of).compiles_, variant != nullptr ? variant : ""});
        if (entry == entries.end()) return NPL_UNAVAILABLE;
        const GuardedBuffer copy("the cache's entry", entry->second.size(), Guard::kBefore);
        std::copy(entry->second.begin(), entry->second.end(), copy.data());
        return reader(argument, copy.data(), entry->second.size());
      },
      [](const npl_host* of, const npl_span*, const char* variant, const void* data, std::uint64_t bytes) {
        const auto* first = static_cast<const std::byte*>(data);
        self(of).settings_.cache->entries[{self(of).compiles_, variant != nullptr ? variant : ""}].assign(
            first, first + bytes);
        ++self(of).settings_.cache->stores;
      }};
  if (std::strcmp(name, NPL_EXT_WEIGHTS) == 0) return &kit::weights_extension();
  if (std::strcmp(name, NPL_EXT_PROGRESS) == 0) return &kProgress;
  return std::strcmp(name, NPL_EXT_CACHE) == 0 && self(host).settings_.cache != nullptr ? &kCache : nullptr;
}

const npl_host* Backend::make_host() {
  for (const auto& [key, value] : file_.options) {
    option_keys_.push_back(key.c_str());
    option_values_.push_back(value.c_str());
  }
  return structs_.copy(npl_host{
      .abi_minor = NPL_ABI_MINOR + (settings_.struct_growth > 0 ? 100U : 0U),
      .thread_count = settings_.threads,
      .context = this,
      .plugin_path = file_.path.c_str(),
      .option_keys = option_keys_.data(),
      .option_values = option_values_.data(),
      .option_count = static_cast<std::uint32_t>(option_keys_.size()),
      .parallel_for =
          [](const npl_host* host, std::uint32_t count, npl_task task, void* argument) {
            static_cast<Backend*>(host->context)->team_.parallel_for(count, task, argument);
          },
      .warn = [](const npl_host*, const char* warning) { std::fprintf(stderr, "warning: %s\n", warning); },
      .extension = host_extension,
      .goal = settings_.goal,
  });
}

}  // namespace nopal::conformance
