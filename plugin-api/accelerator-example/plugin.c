/* A Nopal backend for an accelerator with memory of its own. It takes whole layers of a Llama-like model, keeps a copy
 * of the KV cache, and counts the bytes that it copies. With the option `report = true`, it tells them after each run.
 * It uses ABI 1.1 where the host has it, and also runs in a 1.0 host. */
#include <nopal/plugin.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"

/* A program has room for the caches of this many sequences. A further one takes the least recently used slot. */
enum { kSlots = 2, kAlignment = 64 };
static const uint32_t kContextBuckets[] = {512, 2048, 8192};

/* The header of an allocation that the host and the chip share. */
typedef struct shared_block {
  struct shared_block* next;
  size_t bytes;
} shared_block;

struct npl_backend {
  const npl_host* host;
  const npl_ext_weights* weights;
  bool reports;
  bool hears_of_truncation;
  uint64_t copied_bytes; /* in the present run */
  npl_program* programs;
  atomic_flag blocks_lock;
  shared_block* blocks;
};

typedef struct {
  void* weights[2];
  size_t output_offset; /* in the program's activations */
  size_t cache_owner;   /* the first op with the same state, which has the next two */
  uint16_t* caches[kSlots];
  uint32_t held[kSlots]; /* the positions of each cache that are valid */
} compiled_op;

struct npl_program {
  npl_backend* backend;
  npl_program* next;
  const npl_span* span;
  float* activations; /* the span's inputs, each op's output, and a workspace */
  size_t workspace_offset;
  uint64_t sequences[kSlots];
  uint64_t last_use[kSlots];
  uint64_t runs;
  compiled_op ops[];
};

static npl_status explain(npl_message* message, npl_status status, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return status;
}

/* ---- Shared memory: on a phone, rpcmem, an IOSurface or an AHardwareBuffer --------------------------------------- */

static shared_block** lock_blocks(npl_backend* backend) {
  while (atomic_flag_test_and_set(&backend->blocks_lock)) continue;
  return &backend->blocks;
}

static void* allocate_shared(npl_backend* backend, uint64_t bytes) {
  shared_block* block = aligned_alloc(kAlignment, (bytes / kAlignment + 2) * kAlignment);
  if (block == NULL) return NULL;
  shared_block** first = lock_blocks(backend);
  *block = (shared_block){*first, bytes};
  *first = block;
  atomic_flag_clear(&backend->blocks_lock);
  return (char*)block + kAlignment;
}

static void free_shared(npl_backend* backend, void* data) {
  shared_block *block = (shared_block*)((char*)data - kAlignment), **link = lock_blocks(backend);
  while (*link != block) link = &(*link)->next;
  *link = block->next;
  atomic_flag_clear(&backend->blocks_lock);
  free(block);
}

/* The chip reaches shared memory in place. Any other must cross the bus. */
static void count_transfer(npl_backend* backend, const void* host_memory, size_t bytes) {
  const shared_block* block = *lock_blocks(backend);
  while (block != NULL && (uintptr_t)host_memory - (uintptr_t)block - kAlignment >= block->bytes) block = block->next;
  atomic_flag_clear(&backend->blocks_lock);
  if (block == NULL) backend->copied_bytes += bytes;
}

/* ---- Opening, and choosing ops ----------------------------------------------------------------------------------- */

static npl_status open_backend(const npl_host* host, npl_backend** result, npl_device* device, npl_message* message) {
  bool reports = false;
  for (uint32_t i = 0; i < host->option_count; ++i) {
    reports = strcmp(host->option_values[i], "true") == 0;
    if (strcmp(host->option_keys[i], "report") == 0) continue;
    snprintf(message->text, sizeof message->text, "unknown option %s", host->option_keys[i]);
    return NPL_FAILED;
  }
  const npl_ext_weights* weights = host->extension(host, NPL_EXT_WEIGHTS);
  if (weights == NULL) return explain(message, NPL_UNAVAILABLE, "the host cannot expand weights");
  *result = malloc(sizeof **result);
  if (*result == NULL) return explain(message, NPL_OUT_OF_MEMORY, "out of memory");
  **result = (npl_backend){.host = host, .weights = weights, .reports = reports, .blocks_lock = ATOMIC_FLAG_INIT};

  device->kind = NPL_DEVICE_ACCELERATOR;
  device->description = "a pretend chip with its own memory";
  device->max_sequences = 1;
  device->context_buckets = kContextBuckets;
  device->context_bucket_count = sizeof kContextBuckets / sizeof *kContextBuckets;
  if (NPL_HAS(device, npl_device, edge_type)) {
    device->target = "pretend chip 1";
    device->edge_type = NPL_F16;
  }
  return NPL_OK;
}

static void close_backend(npl_backend* backend) { free(backend); }

static bool is_matrix(const npl_op* op, uint32_t weight) {
  return weight == 0 && (op->kind == NPL_OP_MATMUL || op->kind == NPL_OP_EMBED);
}

static const char* reason_to_decline(const npl_op* op) {
  const bool is_known = (op->kind >= NPL_OP_EMBED && op->kind <= NPL_OP_PICK) || op->kind == NPL_OP_AFFINE;
  if (!is_known || op->revision != 1) return "not an op of a Llama layer";
  for (uint32_t i = 0; i < op->input_count; ++i) {
    const npl_tensor* x = op->inputs[i];
    if (x->type != (op->kind == NPL_OP_EMBED ? NPL_I32 : NPL_F32)) return "unknown type of tensor";
    if (x->rows != NPL_ROWS_TOKENS && x->rows != NPL_ROWS_WANTED) return "unknown kind of tensor";
  }
  for (uint32_t i = 0; i < op->weight_count; ++i) {
    const uint32_t type = op->weights[i]->type;
    const bool is_packed = type == NPL_F16 || type == NPL_CODEBOOK || type == NPL_GROUPED;
    if (type != NPL_F32 && !(is_packed && is_matrix(op, i))) return "unknown type of weight";
  }
  /* Declining an int8 cache makes the host offer a half-precision one. */
  if (op->state != NULL && (op->state->kind != NPL_STATE_APPENDED || op->state->type != NPL_F16))
    return "only a full KV cache in half precision";
  if (op->output_count > 1) return "no attention probabilities";
  if (op->kind == NPL_OP_ACTIVATION && ((const npl_activation*)op->parameters)->function != NPL_SILU)
    return "only SiLU";
  return NULL;
}

static size_t weight_bytes(const npl_op* op, uint32_t i) {
  return (is_matrix(op, i) ? sizeof(uint16_t) : sizeof(float)) * op->weights[i]->rows * op->weights[i]->columns;
}

static size_t cache_bytes(const npl_state* state, size_t positions) {
  return positions * state->heads * 2 * state->width * sizeof(uint16_t);
}

static npl_status query(npl_backend* backend, const npl_question* question, npl_cost* cost, npl_message* message) {
  (void)backend;
  const npl_op* op = question->op;
  const char* reason = reason_to_decline(op);
  if (reason != NULL) return explain(message, NPL_DECLINED, reason);
  for (uint32_t i = 0; i < op->weight_count; ++i) cost->memory_bytes += weight_bytes(op, i);
  if (op->kind == NPL_OP_STORE_KV) cost->memory_bytes += kSlots * cache_bytes(op->state, question->typical->context);
  return NPL_OK;
}

/* ---- Compiling --------------------------------------------------------------------------------------------------- */

static void release(npl_program* program) {
  npl_program** link = &program->backend->programs;
  while (*link != program) link = &(*link)->next;
  *link = program->next;
  for (uint32_t i = 0; i < program->span->op_count; ++i) {
    for (size_t w = 0; w < 2; ++w) free(program->ops[i].weights[w]);
    for (size_t slot = 0; slot < kSlots; ++slot) free(program->ops[i].caches[slot]);
  }
  free(program->activations);
  free(program);
}

static size_t most_values(const npl_span* span, const npl_tensor* tensor) {
  return (size_t)(tensor->rows == NPL_ROWS_TOKENS ? span->limits->tokens : span->limits->wanted) * tensor->width;
}

static npl_status compile_op(npl_program* program, uint32_t index) {
  const npl_span* span = program->span;
  const npl_op* op = span->ops[index];
  compiled_op* compiled = &program->ops[index];
  for (uint32_t i = 0; i < op->weight_count; ++i) {
    const npl_weight* weight = op->weights[i];
    void* copy = compiled->weights[i] = malloc(weight_bytes(op, i));
    if (copy == NULL) return NPL_OUT_OF_MEMORY;
    if (!is_matrix(op, i)) {
      memcpy(copy, weight->data, weight_bytes(op, i));
    } else if (program->backend->weights->to_half(weight, 0, weight->rows, copy) != NPL_OK) {
      return NPL_FAILED;
    }
  }
  if (op->state == NULL) return NPL_OK;
  while (span->ops[compiled->cache_owner]->state != op->state) ++compiled->cache_owner;
  for (size_t slot = 0; compiled->cache_owner == index && slot < kSlots; ++slot) {
    compiled->caches[slot] = malloc(cache_bytes(op->state, span->limits->context));
    if (compiled->caches[slot] == NULL) return NPL_OUT_OF_MEMORY;
  }
  return NPL_OK;
}

static npl_status compile(npl_backend* backend, const npl_span* span, npl_program** result, uint64_t* scratch_bytes,
                          npl_message* message) {
  npl_program* program = calloc(1, sizeof *program + span->op_count * sizeof program->ops[0]);
  if (program == NULL) return explain(message, NPL_OUT_OF_MEMORY, "out of memory");
  program->backend = backend;
  program->span = span;
  program->next = backend->programs;
  backend->programs = program;

  const npl_ext_progress* progress = backend->host->extension(backend->host, NPL_EXT_PROGRESS);
  size_t values = 0, widest = 1;
  for (uint32_t i = 0; i < span->input_count; ++i) values += most_values(span, span->inputs[i]);
  npl_status status = NPL_OK;
  for (uint32_t i = 0; status == NPL_OK && i < span->op_count; ++i) {
    if (progress != NULL) status = progress->report(backend->host, (float)i / (float)span->op_count);
    if (status == NPL_OK) status = compile_op(program, i);
    if (span->ops[i]->output_count == 0) continue;
    const npl_tensor* output = span->ops[i]->outputs[0];
    program->ops[i].output_offset = values;
    values += most_values(span, output);
    if (output->width > widest) widest = output->width;
  }
  program->workspace_offset = values;
  program->activations = malloc((values + widest) * sizeof(float));
  if (status == NPL_OK && program->activations == NULL) status = NPL_OUT_OF_MEMORY;
  if (status != NPL_OK) {
    release(program);
    return explain(message, status, status == NPL_CANCELLED ? "cancelled" : "cannot load the span into the chip");
  }
  *scratch_bytes = 0;
  *result = program;
  return NPL_OK;
}

/* ---- The chip's copy of the KV cache ----------------------------------------------------------------------------- */

static void truncate_slot(npl_program* program, size_t slot, uint32_t position) {
  for (uint32_t i = 0; i < program->span->op_count; ++i) {
    if (program->ops[i].held[slot] > position) program->ops[i].held[slot] = position;
  }
}

static void truncate_sequence(npl_backend* backend, uint64_t sequence, uint32_t position) {
  for (npl_program* program = backend->programs; program != NULL; program = program->next) {
    for (size_t slot = 0; slot < kSlots; ++slot) {
      if (program->sequences[slot] != sequence) continue;
      truncate_slot(program, slot, position);
      if (position == 0) program->last_use[slot] = 0;
    }
  }
}

static size_t take_slot(npl_program* program, const npl_sequence* sequence) {
  const uint64_t id = program->backend->hears_of_truncation ? sequence->id : 0;
  size_t chosen = 0;
  for (size_t slot = 0; slot < kSlots && program->sequences[chosen] != id; ++slot) {
    if (program->sequences[slot] == id || program->last_use[slot] < program->last_use[chosen]) chosen = slot;
  }
  truncate_slot(program, chosen, id != 0 && program->sequences[chosen] == id ? sequence->position : 0);
  program->sequences[chosen] = id;
  program->last_use[chosen] = ++program->runs;
  return chosen;
}

static void transfer_positions(npl_backend* backend, const npl_state* state, const npl_state_memory* memory,
                               uint16_t* cache, size_t begin, size_t end, bool to_chip) {
  const size_t width = state->width, parts = (size_t)2 * state->heads, bytes = width * sizeof(uint16_t);
  for (size_t position = begin; position < end; ++position) {
    uint16_t* page = memory->pages[position / NPL_PAGE_POSITIONS];
    for (size_t part = 0; part < parts; ++part) {
      uint16_t* on_host = page + (part * NPL_PAGE_POSITIONS + position % NPL_PAGE_POSITIONS) * width;
      uint16_t* on_chip = cache + (position * parts + part) * width;
      memcpy(to_chip ? on_chip : on_host, to_chip ? on_host : on_chip, bytes);
    }
    count_transfer(backend, page, parts * bytes);
  }
}

/* ---- Running ----------------------------------------------------------------------------------------------------- */

static float* locate(const npl_program* program, const npl_tensor* tensor) {
  const npl_span* span = program->span;
  size_t offset = 0;
  for (uint32_t i = 0; i < span->input_count; offset += most_values(span, span->inputs[i++])) {
    if (span->inputs[i]->id == tensor->id) return program->activations + offset;
  }
  uint32_t maker = 0;
  while (span->ops[maker]->output_count == 0 || span->ops[maker]->outputs[0]->id != tensor->id) ++maker;
  return program->activations + program->ops[maker].output_offset;
}

static size_t rows_of(const npl_tensor* tensor, const npl_sequence* sequence) {
  return tensor->rows == NPL_ROWS_TOKENS ? sequence->tokens : sequence->wanted;
}

static void transfer_tensor(npl_program* program, const npl_tensor* tensor, const npl_sequence* sequence, void* on_host,
                            bool to_chip) {
  const npl_span* span = program->span;
  const bool is_half = tensor->type == NPL_F32 && NPL_HAS(span, npl_span, edge_type) && span->edge_type == NPL_F16;
  const size_t count = rows_of(tensor, sequence) * tensor->width;
  float* on_chip = locate(program, tensor);
  uint16_t* halves = on_host;
  for (size_t i = 0; is_half && to_chip && i < count; ++i) on_chip[i] = from_half(halves[i]);
  for (size_t i = 0; is_half && !to_chip && i < count; ++i) halves[i] = to_half(on_chip[i]);
  if (!is_half && count > 0) memcpy(to_chip ? on_chip : on_host, to_chip ? on_host : on_chip, count * sizeof(float));
  count_transfer(program->backend, on_host, count * (is_half ? sizeof(uint16_t) : sizeof(float)));
}

static void run_op(npl_program* program, uint32_t index, const npl_sequence* sequence, size_t slot) {
  const npl_op* op = program->span->ops[index];
  const compiled_op* compiled = &program->ops[index];
  compiled_op* owner = &program->ops[compiled->cache_owner];
  const uint32_t end = sequence->position + sequence->tokens;
  const bool stores = op->kind == NPL_OP_STORE_KV;
  const chip_job job = {.host = program->backend->host,
                        .op = op,
                        .weights = {compiled->weights[0], compiled->weights[1]},
                        .a = locate(program, op->inputs[0]),
                        .b = op->input_count > 1 ? locate(program, op->inputs[1]) : NULL,
                        .y = program->activations + compiled->output_offset,
                        .cache = owner->caches[slot],
                        .workspace = program->activations + program->workspace_offset,
                        .rows = rows_of(stores ? op->inputs[0] : op->outputs[0], sequence),
                        .end = end,
                        .tokens = sequence->tokens};
  if (op->state == NULL) {
    chip_compute(&job);
    return;
  }
  /* Only the positions that another backend ran come in, and only this step's go out. */
  const npl_state_memory* memory = sequence->states[op->state->id];
  transfer_positions(program->backend, op->state, memory, job.cache, owner->held[slot],
                     stores ? sequence->position : end, true);
  owner->held[slot] = end;
  chip_compute(&job);
  if (stores) transfer_positions(program->backend, op->state, memory, job.cache, sequence->position, end, false);
}

static npl_status run_program(npl_program* program, const npl_run* run, npl_message* message) {
  npl_backend* backend = program->backend;
  const npl_span* span = program->span;
  const npl_sequence* sequence = run->sequences[0];
  const size_t slot = take_slot(program, sequence);
  backend->copied_bytes = 0;
  for (uint32_t i = 0; i < span->input_count; ++i)
    transfer_tensor(program, span->inputs[i], sequence, (void*)run->inputs[i], true);
  for (uint32_t i = 0; i < span->op_count; ++i) run_op(program, i, sequence, slot);
  for (uint32_t i = 0; i < span->output_count; ++i)
    transfer_tensor(program, span->outputs[i], sequence, run->outputs[i], false);
  if (!backend->reports) return NPL_OK;
  snprintf(message->text, sizeof message->text, "%u tokens at position %u copied %llu bytes", sequence->tokens,
           sequence->position, (unsigned long long)backend->copied_bytes);
  backend->host->warn(backend->host, message->text);
  return NPL_OK;
}

static const void* extension(npl_backend* backend, const char* name) {
  static const npl_ext_memory memory = {sizeof memory, allocate_shared, free_shared, .holds_state = 0};
  static const npl_ext_sequences sequences = {sizeof sequences, truncate_sequence};
  if (strcmp(name, NPL_EXT_MEMORY) == 0) return &memory;
  if (strcmp(name, NPL_EXT_SEQUENCES) != 0) return NULL;
  backend->hears_of_truncation = true;
  return &sequences;
}

const npl_plugin* nopal_plugin_entry(void) {
  static const npl_plugin plugin = {
      .struct_size = sizeof plugin,
      .abi_major = NPL_ABI_MAJOR,
      .abi_minor = NPL_ABI_MINOR,
      .name = "accelerator",
      .version = "1.0.0",
      .open = open_backend,
      .close = close_backend,
      .query = query,
      .compile = compile,
      .run = run_program,
      .release = release,
      .extension = extension,
  };
  return &plugin;
}
