#include "backends/npu/plugin.h"

#include <algorithm>

#include "backends/npu/lower.h"
#include "backends/npu/program.h"
#include "plugin-api/kit/export.h"

namespace nopal::npu {
namespace {

constexpr std::uint32_t kMaxSequences = 64;

Backend& backend_of(npl_backend* handle) { return *reinterpret_cast<Backend*>(handle); }

template <class Work>
npl_status guarded(npl_message* message, Work work) noexcept {
  npl_status own = NPL_OK;
  const npl_status general = kit::guarded(message, [&] {
    try {
      work();
    } catch (const Failure& failure) {
      own = kit::report(message, failure.status, failure.what());
    }
  });
  return own != NPL_OK ? own : general;
}

const char* decline_reason(const Backend& backend, const npl_question& question) {
  const npl_op& op = *question.op;
  if (const char* reason = kit::unknown_feature(op)) return reason;
  if (const char* reason = lowering_decline_reason(op)) return reason;
  if (looks_ahead(op) && question.typical->tokens > backend.traits.context_buckets.back()) {
    return "its largest context bucket is shorter than the sequence";
  }
  return backend.device->decline_reason(op);
}

// Unless the vendor shares them, a matrix is in a graph for prefill and one for decode, at each context.
std::uint64_t memory_bytes(const Traits& traits, const npl_op& op) {
  if (kit::is_attention(op) && !looks_ahead(op)) {
    const std::uint32_t context = traits.context_buckets.back();
    const Shape past{op.state->heads, Bucket{.past = context, .read_only = context}.past_of(*op.state),
                     op.state->width};
    return std::uint64_t{2} * traits.sequences * traits.buffer_bytes(past);
  }
  if (op.kind == NPL_OP_EMBED) return 1;  // no memory, but 0 would mean unknown
  if (op.kind != NPL_OP_MATMUL) return 0;
  const npl_weight& matrix = *op.weights[0];
  const std::uint64_t copies = traits.shares_weights ? 1 : 2 * traits.context_buckets.size();
  return copies * matrix.rows * matrix.columns * device_bits(matrix) / 8;
}

npl_status query(npl_backend* handle, const npl_question* question, npl_cost* cost, npl_message* message) {
  const Backend& backend = backend_of(handle);
  if (const char* reason = decline_reason(backend, *question)) return kit::report(message, NPL_DECLINED, reason);
  cost->memory_bytes = memory_bytes(backend.traits, *question->op);
  return NPL_OK;
}

npl_status compile(npl_backend* handle, const npl_span* span, npl_program** program, std::uint64_t* scratch_bytes,
                   npl_message* message) {
  return guarded(message, [&] {
    auto* compiled = new Program(backend_of(handle), *span);
    *scratch_bytes = compiled->scratch_bytes();
    *program = reinterpret_cast<npl_program*>(compiled);
  });
}

npl_status run(npl_program* program, const npl_run* run, npl_message* message) {
  return guarded(message, [&] { reinterpret_cast<Program*>(program)->run(*run); });
}

constexpr npl_ext_memory kMemory{
    .struct_size = sizeof(npl_ext_memory),
    .allocate =
        [](npl_backend* backend, std::uint64_t bytes) {
          void* data = nullptr;
          npl_message ignored;
          guarded(&ignored, [&] { data = backend_of(backend).device->allocate(bytes); });
          return data;
        },
    .free = [](npl_backend* backend, void* data) { backend_of(backend).device->free(data); },
    .holds_state = 0};  // no graph reads the host's pages

constexpr npl_ext_sequences kSequences{
    .struct_size = sizeof(npl_ext_sequences),
    .truncate = [](npl_backend* backend, std::uint64_t sequence, std::uint32_t position) {
      for (Program* program : backend_of(backend).programs) program->truncate(sequence, position);
    }};

const void* extension(npl_backend* backend, const char* name) {
  if (name == std::string_view(NPL_EXT_MEMORY)) return &kMemory;
  if (name != std::string_view(NPL_EXT_SEQUENCES)) return nullptr;
  backend_of(backend).is_told_of_sequences = true;
  return &kSequences;
}

}  // namespace

npl_status detail::open(OpenDevice open_device, std::span<const std::string_view> keys, const npl_host* host,
                        npl_backend** backend, npl_device* device, npl_message* message) {
  return guarded(message, [&] {
    const Options options(*host, keys);
    const auto tokens = options.sizes("token_buckets"), contexts = options.sizes("context_buckets");
    const std::optional<std::uint32_t> sequences = options.number("sequences", kMaxSequences);
    auto opened = std::make_unique<Backend>(Backend{*host, open_device(options)});
    Traits& traits = opened->traits = opened->device->traits();
    if (!tokens.empty()) traits.token_buckets = tokens;
    if (!contexts.empty()) traits.context_buckets = contexts;
    traits.sequences = sequences.value_or(traits.sequences);

    device->kind = traits.kind;
    device->max_sequences = 1;
    device->description = traits.description.c_str();
    device->token_buckets = traits.token_buckets.data();
    device->context_buckets = traits.context_buckets.data();
    device->token_bucket_count = static_cast<std::uint32_t>(traits.token_buckets.size());
    device->context_bucket_count = static_cast<std::uint32_t>(traits.context_buckets.size());
    if (NPL_HAS(device, npl_device, target)) {
      device->max_span_bytes = traits.max_span_bytes;
      device->target = traits.target.empty() ? nullptr : traits.target.c_str();
    }
    *backend = reinterpret_cast<npl_backend*>(opened.release());
  });
}

npl_plugin detail::functions(const char* name, const char* version) {
  return {
      .struct_size = sizeof(npl_plugin),
      .abi_major = NPL_ABI_MAJOR,
      .abi_minor = NPL_ABI_MINOR,
      .name = name,
      .version = version,
      .close = [](npl_backend* backend) { delete reinterpret_cast<Backend*>(backend); },
      .query = query,
      .compile = compile,
      .run = run,
      .release = [](npl_program* program) { delete reinterpret_cast<Program*>(program); },
      .extension = extension,
  };
}

}  // namespace nopal::npu
