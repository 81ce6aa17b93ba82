// The reference backend, playing whatever part its options describe. A copy of the file is a plugin of that file's
// name; the names in `nopal_plugin_entry` misbehave before any option is read.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

extern "C" const npl_plugin* linked_reference_entry();

namespace {

using nopal::kit::report;

const npl_plugin& reference = *linked_reference_entry();

struct Puppet {
  std::map<std::string, std::string> options{
      {"kind", "accelerator"},
      {"chip", "a puppet"},
      {"declines", ""},  // names of ops
      {"half_state_only", ""},
      {"max_sequences", "0"},
      {"max_tokens", "0"},
      {"max_context", "0"},
      {"op_seconds", "0"},
      {"token_seconds", "0"},
      {"launch_seconds", "0"},
      {"op_bytes", "0"},
      {"sleep_us", "0"},       // in each run
      {"token_us", "0"},       // slept for each token and op
      {"half_state_us", "0"},  // and for each attention over a half-precision state
      {"compile_ms", "0"},
      {"reports_progress", ""},
      {"max_span_bytes", "0"},
      {"real_ops", "0"},  // that it has memory for, if that is less than it says
      {"target", ""},
      {"shares_memory", ""},
      {"bad_runs", "1e9"},  // before the fault passes
      {"fault", ""},
      {"good_runs", "0"},  // before the fault
      {"tell", ""},        // "open", "compile", "run", "span", "goal" or "truncate": it warns of each
      {"cache", ""},       // "use", or "refuse" what it finds
  };
  const npl_host* host = nullptr;
  npl_host plain_host{};
  npl_backend* inner = nullptr;
  std::uint32_t token_bucket = 0;
  std::uint32_t context_bucket = 0;
  std::atomic<int> runs = 0;
  std::uint32_t ops_held = 0;
  std::mutex mutex;
  std::map<const char*, std::size_t, std::greater<>> shared;

  double number(const char* key) const { return std::stod(options.at(key)); }
  bool is(const char* key, const char* value) const { return options.at(key) == value; }
  void tell(const char* event, const std::string& detail = "") const {
    if (is("tell", event)) host->warn(host, (event + detail).c_str());
  }

  bool is_shared(const void* address) {
    const std::lock_guard lock(mutex);
    const auto block = shared.lower_bound(static_cast<const char*>(address));
    return block != shared.end() && address < block->first + block->second;
  }
};

struct Program {
  Puppet& puppet;
  const npl_span& span;
  npl_program* inner;
};

Puppet& puppet_of(npl_backend* backend) { return *reinterpret_cast<Puppet*>(backend); }

void crash() {
  volatile int* volatile nowhere = nullptr;
  *nowhere = 1;
}

[[noreturn]] void hang() {
  for (;;) pause();
}

npl_status open(const npl_host* host, npl_backend** backend, npl_device* device, npl_message* message) {
  auto puppet = std::make_unique<Puppet>();
  puppet->host = host;
  for (std::uint32_t i = 0; i < host->option_count; ++i) {
    const std::string key = host->option_keys[i];
    if (!puppet->options.contains(key)) return report(message, NPL_FAILED, ("unknown option " + key).c_str());
    puppet->options[key] = host->option_values[i];
  }
  puppet->tell("open");
  puppet->tell("goal", host->goal == NPL_GOAL_ENERGY ? " energy" : " latency");
  if (puppet->is("fault", "crash_opening")) crash();
  if (puppet->is("fault", "hang_opening")) hang();
  if (puppet->is("fault", "exit_opening")) _exit(0);
  if (puppet->is("fault", "no_hardware")) return report(message, NPL_UNAVAILABLE, "there is no such chip here");

  puppet->plain_host = *host;
  puppet->plain_host.option_count = 0;
  const npl_status status = reference.open(&puppet->plain_host, &puppet->inner, device, message);
  device->kind = puppet->is("kind", "cpu")           ? NPL_DEVICE_CPU
                 : puppet->is("kind", "accelerator") ? NPL_DEVICE_ACCELERATOR
                 : puppet->is("kind", "emulator")    ? NPL_DEVICE_EMULATOR
                                                     : 99;
  device->description = puppet->options["chip"].c_str();
  device->max_sequences = puppet->number("max_sequences");
  device->token_buckets = &(puppet->token_bucket = puppet->number("max_tokens"));
  device->context_buckets = &(puppet->context_bucket = puppet->number("max_context"));
  device->token_bucket_count = puppet->token_bucket > 0;
  device->context_bucket_count = puppet->context_bucket > 0;
  device->max_span_bytes = puppet->number("max_span_bytes");
  if (!puppet->is("target", "")) device->target = puppet->options["target"].c_str();
  *backend = reinterpret_cast<npl_backend*>(puppet.release());
  return status;
}

void close(npl_backend* backend) {
  if (!puppet_of(backend).shared.empty()) std::abort();
  reference.close(puppet_of(backend).inner);
  delete &puppet_of(backend);
}

npl_status query(npl_backend* backend, const npl_question* question, npl_cost* cost, npl_message* message) {
  const Puppet& puppet = puppet_of(backend);
  const npl_op& op = *question->op;
  if (puppet.is("declines", "all") ||
      puppet.options.at("declines").find(nopal::kit::op_name(op.kind)) != std::string::npos) {
    return report(message, NPL_DECLINED, "not in the script");
  }
  if (puppet.is("half_state_only", "true") && op.state != nullptr && op.state->type == NPL_I8) {
    return report(message, NPL_DECLINED, "no int8 state");
  }
  cost->seconds = puppet.number("op_seconds") + puppet.number("token_seconds") * question->typical->tokens;
  cost->launch_seconds = puppet.number("launch_seconds");
  cost->memory_bytes = puppet.number("op_bytes");
  return reference.query(puppet.inner, question, cost, message);
}

void use_cache(Puppet& puppet, const npl_span* span) {
  static constexpr char kBinary[] = "a compiled graph";
  const auto& cache = *static_cast<const npl_ext_cache*>(puppet.host->extension(puppet.host, NPL_EXT_CACHE));
  const npl_cache_reader read = [](void* argument, const void* data, std::uint64_t bytes) -> npl_status {
    const bool intact = bytes == sizeof kBinary && std::memcmp(data, kBinary, bytes) == 0 &&
                        reinterpret_cast<std::uintptr_t>(data) % 64 == 0;
    return intact && !static_cast<Puppet*>(argument)->is("cache", "refuse") ? NPL_OK : NPL_FAILED;
  };
  const npl_status status = cache.load(puppet.host, span, "bucket", read, &puppet);
  if (status == NPL_UNAVAILABLE) cache.store(puppet.host, span, "bucket", kBinary, sizeof kBinary);
  puppet.host->warn(puppet.host, status == NPL_OK ? "loaded" : status == NPL_UNAVAILABLE ? "built" : "refused");
}

npl_status compile(npl_backend* backend, const npl_span* span, npl_program** program, std::uint64_t* scratch_bytes,
                   npl_message* message) {
  Puppet& puppet = puppet_of(backend);
  puppet.tell("compile");
  if (puppet.is("fault", "fail_compiling")) return report(message, NPL_FAILED, "the graph is\ntoo deep");
  puppet.tell("span", std::string(" ") + span->ops[0]->layer + " to " + span->ops[span->op_count - 1]->layer +
                          (span->phases & NPL_PHASE_PREFILL ? " prefill" : "") +
                          (span->phases & NPL_PHASE_DECODE ? " decode" : ""));
  if (puppet.is("fault", "hang_compiling")) hang();
  const auto& progress = *static_cast<const npl_ext_progress*>(puppet.host->extension(puppet.host, NPL_EXT_PROGRESS));
  for (int done = 0; done < puppet.number("compile_ms"); done += 10) {
    usleep(10'000);
    if (puppet.is("reports_progress", "") || progress.report(puppet.host, done / puppet.number("compile_ms")) == NPL_OK)
      continue;
    puppet.host->warn(puppet.host, "stopped");
    return report(message, NPL_CANCELLED, "as told");
  }
  if (!puppet.is("real_ops", "0") && puppet.ops_held + span->op_count > puppet.number("real_ops"))
    return report(message, NPL_OUT_OF_MEMORY, "the chip is full");
  puppet.ops_held += span->op_count;
  if (!puppet.is("cache", "")) use_cache(puppet, span);
  npl_program* inner = nullptr;
  const npl_status status = reference.compile(puppet.inner, span, &inner, scratch_bytes, message);
  *program = reinterpret_cast<npl_program*>(new Program{puppet, *span, inner});
  return status;
}

template <class Change>
void change_outputs(const npl_span& span, const npl_run& run, Change change) {
  for (std::uint32_t i = 0; i < span.output_count; ++i) {
    const npl_sequence& first = *run.sequences[0];
    const std::size_t rows = span.outputs[i]->rows == NPL_ROWS_TOKENS ? first.tokens : first.wanted;
    for (float& value : std::span(static_cast<float*>(run.outputs[i]), rows * span.outputs[i]->width)) change(value);
  }
}

// Zeroes the first half-precision key of this step.
void spoil_state(const npl_span& span, const npl_run& run) {
  for (const npl_op* op : std::span(span.ops, span.op_count)) {
    if (op->kind != NPL_OP_STORE_KV || op->state->type != NPL_F16) continue;
    const npl_sequence& sequence = *run.sequences[0];
    const std::size_t width = op->state->width;
    const nopal::kit::HalfBlock block(
        nopal::kit::head_block(*op->state, *sequence.states[op->state->id], 0, sequence.position), width);
    std::fill_n(block.keys + sequence.position % NPL_PAGE_POSITIONS * width, width, 0);
  }
}

// Crashes on one of the host's workers, and never on the calling thread.
void crash_in_task(const npl_host& host) {
  nopal::kit::parallel_for(host, 2, [](std::uint32_t, std::uint32_t thread) { thread == 0 ? hang() : crash(); });
}

bool exceeds_capacity(const Puppet& puppet, const npl_run& run) {
  const auto exceeds = [&](const char* option, double amount) {
    return !puppet.is(option, "0") && amount > puppet.number(option);
  };
  std::uint32_t tokens = 0, context = 0;
  for (const npl_sequence* sequence : std::span(run.sequences, run.sequence_count)) {
    tokens += sequence->tokens;
    context = std::max(context, sequence->position + sequence->tokens);
  }
  return exceeds("max_sequences", run.sequence_count) || exceeds("max_tokens", tokens) ||
         exceeds("max_context", context);
}

void take_time(const Puppet& puppet, const npl_span& span, const npl_run& run) {
  const std::uint32_t tokens = puppet.token_bucket > 0 ? puppet.token_bucket : run.sequences[0]->tokens;
  double microseconds = puppet.number("sleep_us") + puppet.number("token_us") * tokens * span.op_count;
  for (const npl_op* op : std::span(span.ops, span.op_count)) {
    if (op->kind == NPL_OP_ATTENTION && op->state->type == NPL_F16) microseconds += puppet.number("half_state_us");
  }
  if (microseconds > 0) usleep(microseconds);
}

bool uses_only_shared_memory(Puppet& puppet, const npl_span& span, const npl_run& run) {
  const npl_sequence& step = *run.sequences[0];
  return puppet.is_shared(run.inputs[0]) && puppet.is_shared(run.outputs[0]) &&
         std::ranges::all_of(std::span(span.ops, span.op_count), [&](const npl_op* op) {
           const npl_state_memory* memory = op->state != nullptr ? step.states[op->state->id] : nullptr;
           return memory == nullptr ||
                  puppet.is_shared(op->state->kind == NPL_STATE_FIXED ? memory->next : memory->pages[0]);
         });
}

npl_status run(npl_program* handle, const npl_run* run, npl_message* message) {
  const Program& program = *reinterpret_cast<Program*>(handle);
  Puppet& puppet = program.puppet;
  puppet.tell("run");
  if (exceeds_capacity(puppet, *run)) return report(message, NPL_FAILED, "the run is too large");
  if (puppet.is("shares_memory", "true") && !uses_only_shared_memory(puppet, program.span, *run))
    return report(message, NPL_FAILED, "a buffer is in ordinary memory");
  take_time(puppet, program.span, *run);
  const npl_status status = reference.run(program.inner, run, message);
  const double bad_before = puppet.runs++ - puppet.number("good_runs");
  if (bad_before < 0 || bad_before >= puppet.number("bad_runs")) return status;

  const std::string& fault = puppet.options.at("fault");
  if (fault == "nan" || fault == "lose_device") change_outputs(program.span, *run, [](float& value) { value = NAN; });
  if (fault == "wrong") change_outputs(program.span, *run, [](float& value) { value *= 1.3F; });
  if (fault == "imprecise") change_outputs(program.span, *run, [](float& value) { value *= 1.002F; });
  if (fault == "wrong_state" || fault == "lose_device") spoil_state(program.span, *run);
  if (fault == "lose_device") return report(message, NPL_DEVICE_LOST, "the chip was reset");
  if (fault == "fail") return report(message, NPL_FAILED, "a glitch");
  if (fault == "busy") return report(message, NPL_BUSY, "the camera has the chip");
  if (fault == "out_of_memory") return report(message, NPL_OUT_OF_MEMORY, "the chip is full");
  if (fault == "hang_in_task") nopal::kit::parallel_for(*puppet.host, 2, [](std::uint32_t, std::uint32_t) { hang(); });
  if (fault == "wake_late") {
    usleep(700'000);
    reference.run(program.inner, run, message);
    change_outputs(program.span, *run, [](float& value) { value = NAN; });
    spoil_state(program.span, *run);
    puppet.host->warn(puppet.host, "woke");
  }
  if (fault == "throw") throw std::runtime_error("a bug");
  if (fault == "crash") crash();
  if (fault == "hang") hang();
  if (fault == "abort") std::abort();
  if (fault == "crash_in_task") crash_in_task(*puppet.host);
  if (fault == "crash_on_own_thread") std::thread(crash).join();
  if (fault == "get_killed") raise(SIGKILL);
  return status;
}

void release(npl_program* handle) {
  const std::unique_ptr<Program> program(reinterpret_cast<Program*>(handle));
  program->puppet.ops_held -= program->span.op_count;
  reference.release(program->inner);
}

const void* extension(npl_backend* backend, const char* name) {
  static constexpr npl_ext_sequences kSequences{sizeof kSequences,
                                                [](npl_backend* self, std::uint64_t, std::uint32_t position) {
                                                  puppet_of(self).tell("truncate", " " + std::to_string(position));
                                                }};
  static constexpr npl_ext_memory kMemory{sizeof kMemory,
                                          [](npl_backend* self, std::uint64_t bytes) {
                                            void* data = std::memset(
                                                std::aligned_alloc(64, nopal::kit::round_up(bytes, 64)), 0xff, bytes);
                                            const std::lock_guard lock(puppet_of(self).mutex);
                                            puppet_of(self).shared[static_cast<char*>(data)] = bytes;
                                            return data;
                                          },
                                          [](npl_backend* self, void* data) {
                                            const std::lock_guard lock(puppet_of(self).mutex);
                                            puppet_of(self).shared.erase(static_cast<char*>(data));
                                            std::free(data);
                                          },
                                          1};
  if (std::strcmp(name, NPL_EXT_SEQUENCES) == 0) return &kSequences;
  return std::strcmp(name, NPL_EXT_MEMORY) == 0 && puppet_of(backend).is("shares_memory", "true") ? &kMemory : nullptr;
}

std::string own_name() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&crash), &library);
  const std::string file = std::strrchr(library.dli_fname, '/') + 1;
  return file.substr(0, file.find('.'));
}

}  // namespace

const npl_plugin* nopal_plugin_entry() {
  static const std::string name = own_name();
  static npl_plugin plugin{sizeof plugin, NPL_ABI_MAJOR, NPL_ABI_MINOR, name.c_str(), "1",     open,
                           close,         query,         compile,       run,          release, extension};
  if (name == "crash_loading") crash();
  if (name == "hang_loading") hang();
  if (name == "next_major") plugin.abi_major = NPL_ABI_MAJOR + 1;
  if (name == "incomplete") plugin.run = nullptr;
  return name == "empty_entry" ? nullptr : &plugin;
}
