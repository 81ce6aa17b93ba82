// The reference backend, playing whatever part its options describe. A copy of the file is a plugin of that file's
// name; the names in `nopal_plugin_entry` misbehave before any option is read.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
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
      {"sleep_us", "0"},  // in each run
      {"fault", ""},
      {"good_runs", "0"},  // before the fault
      {"tell", ""},        // "open", "compile" or "run": it warns of each
      {"cache", ""},       // "use", or "refuse" what it finds
  };
  const npl_host* host = nullptr;
  npl_host plain_host{};
  npl_backend* inner = nullptr;
  std::uint32_t token_bucket = 0;
  std::uint32_t context_bucket = 0;
  std::atomic<int> runs = 0;

  double number(const char* key) const { return std::stod(options.at(key)); }
  bool is(const char* key, const char* value) const { return options.at(key) == value; }
  void tell(const char* event) const {
    if (is("tell", event)) host->warn(host, event);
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
  *backend = reinterpret_cast<npl_backend*>(puppet.release());
  return status;
}

void close(npl_backend* backend) {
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

npl_status run(npl_program* handle, const npl_run* run, npl_message* message) {
  const Program& program = *reinterpret_cast<Program*>(handle);
  Puppet& puppet = program.puppet;
  puppet.tell("run");
  if (exceeds_capacity(puppet, *run)) return report(message, NPL_FAILED, "the run is too large");
  if (!puppet.is("sleep_us", "0")) usleep(puppet.number("sleep_us"));
  const npl_status status = reference.run(program.inner, run, message);
  if (puppet.runs++ < puppet.number("good_runs")) return status;

  const std::string& fault = puppet.options.at("fault");
  if (fault == "nan" || fault == "lose_device") change_outputs(program.span, *run, [](float& value) { value = NAN; });
  if (fault == "wrong") change_outputs(program.span, *run, [](float& value) { value *= 1.3F; });
  if (fault == "imprecise") change_outputs(program.span, *run, [](float& value) { value *= 1.002F; });
  if (fault == "wrong_state" || fault == "lose_device") spoil_state(program.span, *run);
  if (fault == "lose_device") return report(message, NPL_DEVICE_LOST, "the chip was reset");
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
  reference.release(program->inner);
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
  static npl_plugin plugin{sizeof plugin, NPL_ABI_MAJOR, NPL_ABI_MINOR, name.c_str(), "1",    open,
                           close,         query,         compile,       run,          release};
  if (name == "crash_loading") crash();
  if (name == "hang_loading") hang();
  if (name == "next_major") plugin.abi_major = NPL_ABI_MAJOR + 1;
  if (name == "incomplete") plugin.run = nullptr;
  return name == "empty_entry" ? nullptr : &plugin;
}
