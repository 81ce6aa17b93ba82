/* A whole Nopal backend. It takes matmul and add; the host runs every other op elsewhere. */
#include <nopal/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct npl_backend {
  const npl_host* host;
  const npl_ext_weights* weights;
};

struct npl_program {
  const npl_host* host;
  const npl_span* span;
  struct {
    uint16_t* matrix;      /* in half precision, row after row */
    size_t scratch_offset; /* of the op's output, unless the span gives it a buffer */
  } ops[];
};

static npl_status explain(npl_message* message, npl_status status, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return status;
}

static npl_status open_backend(const npl_host* host, npl_backend** backend, npl_device* device, npl_message* message) {
  if (host->option_count > 0) {
    snprintf(message->text, sizeof message->text, "unknown option %s", host->option_keys[0]);
    return NPL_FAILED;
  }
  const npl_ext_weights* weights = host->extension(host, NPL_EXT_WEIGHTS);
  if (weights == NULL) return explain(message, NPL_UNAVAILABLE, "the host cannot expand weights");
  *backend = malloc(sizeof **backend);
  if (*backend == NULL) return explain(message, NPL_OUT_OF_MEMORY, "out of memory");
  **backend = (npl_backend){host, weights};
  device->kind = NPL_DEVICE_EMULATOR; /* real hardware says NPL_DEVICE_ACCELERATOR, and gets work without a pin */
  device->description = "plain C loops";
  return NPL_OK;
}

static void close_backend(npl_backend* backend) { free(backend); }

/* Accept only what you know: a later host brings new ops, revisions and types. */
static npl_status query(npl_backend* backend, const npl_question* question, npl_cost* cost, npl_message* message) {
  (void)backend;
  const npl_op* op = question->op;
  if ((op->kind != NPL_OP_MATMUL && op->kind != NPL_OP_ADD) || op->revision != 1) {
    return explain(message, NPL_DECLINED, "only matmul and add");
  }
  const npl_tensor* x = op->inputs[0];
  if (x->type != NPL_F32 || (x->rows != NPL_ROWS_TOKENS && x->rows != NPL_ROWS_WANTED)) {
    return explain(message, NPL_DECLINED, "unknown kind of tensor");
  }
  if (op->kind == NPL_OP_MATMUL) {
    const npl_weight* matrix = op->weights[0];
    if (matrix->type != NPL_F32 && matrix->type != NPL_F16 && matrix->type != NPL_CODEBOOK) {
      return explain(message, NPL_DECLINED, "unknown type of weight");
    }
    cost->memory_bytes = sizeof(uint16_t) * matrix->rows * matrix->columns;
  }
  return NPL_OK;
}

static void release(npl_program* program) {
  for (uint32_t i = 0; i < program->span->op_count; ++i) free(program->ops[i].matrix);
  free(program);
}

/* Everything slow, and every allocation, belongs here: this is where a vendor's compiler builds its graph. */
static npl_status compile(npl_backend* backend, const npl_span* span, npl_program** result, uint64_t* scratch_bytes,
                          npl_message* message) {
  npl_program* program = calloc(1, sizeof *program + span->op_count * sizeof program->ops[0]);
  if (program == NULL) return explain(message, NPL_OUT_OF_MEMORY, "out of memory");
  program->host = backend->host;
  program->span = span;
  *scratch_bytes = 0;
  for (uint32_t i = 0; i < span->op_count; ++i) {
    const npl_op* op = span->ops[i];
    const uint32_t most_rows = op->outputs[0]->rows == NPL_ROWS_TOKENS ? span->limits->tokens : span->limits->wanted;
    program->ops[i].scratch_offset = *scratch_bytes;
    *scratch_bytes += sizeof(float) * most_rows * op->outputs[0]->width;
    if (op->kind != NPL_OP_MATMUL) continue;
    const npl_weight* matrix = op->weights[0];
    uint16_t* halves = program->ops[i].matrix = malloc(sizeof(uint16_t) * matrix->rows * matrix->columns);
    const npl_status status = halves ? backend->weights->to_half(matrix, 0, matrix->rows, halves) : NPL_OUT_OF_MEMORY;
    if (status != NPL_OK) {
      release(program);
      return explain(message, status, "cannot expand a matrix");
    }
  }
  *result = program;
  return NPL_OK;
}

/* A tensor is an input of the span, an output of it, or passes between its ops through scratch. */
static float* locate(const npl_program* program, const npl_run* run, const npl_tensor* tensor) {
  const npl_span* span = program->span;
  for (uint32_t i = 0; i < span->input_count; ++i) {
    if (span->inputs[i]->id == tensor->id) return (float*)run->inputs[i];
  }
  for (uint32_t i = 0; i < span->output_count; ++i) {
    if (span->outputs[i]->id == tensor->id) return run->outputs[i];
  }
  uint32_t maker = 0;
  while (span->ops[maker]->outputs[0]->id != tensor->id) ++maker;
  return (float*)((char*)run->scratch + program->ops[maker].scratch_offset);
}

static float from_half(uint16_t half) {
  const uint32_t bits = (half & 0x8000U) << 16 | (half & 0x7fffU) << 13;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value * 0x1p112F; /* the difference between the two formats' exponent biases */
}

typedef struct {
  const npl_op* op;
  const uint16_t* matrix;
  const float* x;
  float* y;
  size_t rows;
} matmul;

static void multiply_by_matrix_row(void* argument, uint32_t index, uint32_t thread) {
  (void)thread;
  const matmul* m = argument;
  const size_t columns = m->op->inputs[0]->width, width = m->op->outputs[0]->width;
  for (size_t row = 0; row < m->rows; ++row) {
    float sum = m->op->weight_count > 1 ? ((const float*)m->op->weights[1]->data)[index] : 0;
    for (size_t c = 0; c < columns; ++c) sum += from_half(m->matrix[index * columns + c]) * m->x[row * columns + c];
    m->y[row * width + index] = sum;
  }
}

static npl_status run_program(npl_program* program, const npl_run* run, npl_message* message) {
  (void)message;
  for (uint32_t i = 0; i < program->span->op_count; ++i) {
    const npl_op* op = program->span->ops[i];
    const npl_tensor* output = op->outputs[0];
    size_t rows = 0;
    for (uint32_t s = 0; s < run->sequence_count; ++s) {
      rows += output->rows == NPL_ROWS_TOKENS ? run->sequences[s]->tokens : run->sequences[s]->wanted;
    }
    const float* x = locate(program, run, op->inputs[0]);
    float* y = locate(program, run, output);
    if (op->kind == NPL_OP_MATMUL) {
      matmul work = {op, program->ops[i].matrix, x, y, rows};
      program->host->parallel_for(program->host, output->width, multiply_by_matrix_row, &work);
    } else {
      const float* addend = locate(program, run, op->inputs[1]);
      for (size_t k = 0; k < rows * output->width; ++k) y[k] = x[k] + addend[k];
    }
  }
  return NPL_OK;
}

const npl_plugin* nopal_plugin_entry(void) {
  static const npl_plugin plugin = {
      .struct_size = sizeof plugin,
      .abi_major = NPL_ABI_MAJOR,
      .abi_minor = NPL_ABI_MINOR,
      .name = "example",
      .version = "1.0.0",
      .open = open_backend,
      .close = close_backend,
      .query = query,
      .compile = compile,
      .run = run_program,
      .release = release,
  };
  return &plugin;
}
