#include "chip.h"

#include <math.h>
#include <string.h>

enum { kLanes = 8 };

float from_half(uint16_t half) {
  const uint32_t bits = (half & 0x8000U) << 16 | (half & 0x7fffU) << 13;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value * 0x1p112F; /* the difference between the two formats' exponent biases */
}

uint16_t to_half(float value) {
  const float scaled = fminf(fabsf(value), 65504) * 0x1p-112F;
  uint32_t bits;
  memcpy(&bits, &scaled, sizeof bits);
  return (uint16_t)((bits + 0x1000U) >> 13 | (signbit(value) ? 0x8000U : 0));
}

/* Separate sums let a compiler use vector instructions. */
static float dot(const uint16_t* halves, const float* x, size_t count) {
  float sums[kLanes] = {0}, sum = 0;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += from_half(halves[i + lane]) * x[i + lane];
  }
  for (; i < count; ++i) sum += from_half(halves[i]) * x[i];
  for (size_t lane = 0; lane < kLanes; ++lane) sum += sums[lane];
  return sum;
}

static void multiply_by_matrix_row(void* argument, uint32_t index, uint32_t thread) {
  (void)thread;
  const chip_job* job = argument;
  const size_t columns = job->op->inputs[0]->width, width = job->op->outputs[0]->width;
  const uint16_t* matrix_row = (const uint16_t*)job->weights[0] + index * columns;
  const float bias = job->weights[1] != NULL ? ((const float*)job->weights[1])[index] : 0;
  for (size_t row = 0; row < job->rows; ++row)
    job->y[row * width + index] = bias + dot(matrix_row, job->a + row * columns, columns);
}

static void rms_norm(const chip_job* job, const float* x, float* y, size_t width) {
  const size_t length = job->op->weights[0]->columns;
  const float* gain = job->weights[0];
  for (size_t first = 0; first < width; first += length) {
    float squares = 0;
    for (size_t i = 0; i < length; ++i) squares += x[first + i] * x[first + i];
    const float scale = 1 / sqrtf(squares / (float)length + ((const npl_norm*)job->op->parameters)->epsilon);
    for (size_t i = 0; i < length; ++i) y[first + i] = gain[i] * x[first + i] * scale;
  }
}

static void rotate(const chip_job* job, const float* x, float* y, size_t width) {
  const int transposed = ((const npl_rotate*)job->op->parameters)->transposed != 0;
  const float *scales = job->weights[0], *mix = job->weights[1];
  const size_t m = job->op->weights[1]->rows, order = width / m;
  float* v = job->workspace;
  for (size_t i = 0; i < width; ++i) v[i] = transposed ? x[i] : x[i] * scales[i];
  for (size_t gap = 1; gap < order; gap *= 2) {
    for (size_t i = 0; i < width; ++i) {
      if ((i & gap) != 0) continue;
      const float difference = v[i] - v[i + gap];
      v[i] += v[i + gap];
      v[i + gap] = difference;
    }
  }
  for (size_t i = 0; i < width; ++i) {
    float sum = 0;
    for (size_t k = 0; k < m; ++k)
      sum += mix[transposed ? k * m + i / order : i / order * m + k] * v[k * order + i % order];
    y[i] = sum / sqrtf((float)order) * (transposed ? scales[i] : 1);
  }
}

static void rope(const chip_job* job, const float* x, float* y, size_t width, size_t position) {
  const size_t n = job->op->weights[0]->columns;
  for (size_t i = 0; i < n; ++i) {
    const float angle = (float)position * ((const float*)job->weights[0])[i], c = cosf(angle), s = sinf(angle);
    for (size_t at = i; at < width; at += 2 * n) {
      y[at] = x[at] * c - x[at + n] * s;
      y[at + n] = x[at] * s + x[at + n] * c;
    }
  }
}

static void store_kv(const chip_job* job) {
  const size_t width = job->op->state->width, heads = job->op->state->heads;
  uint16_t* cache = job->cache + (job->end - job->rows) * heads * 2 * width;
  for (size_t head = 0; head < job->rows * heads; ++head, cache += 2 * width) {
    for (size_t d = 0; d < width; ++d) {
      cache[d] = to_half(job->a[head * width + d]);
      cache[width + d] = to_half(job->b[head * width + d]);
    }
  }
}

/* The softmax is online: the sums are rescaled whenever a larger score comes. */
static void attend_with_one_head(void* argument, uint32_t index, uint32_t thread) {
  (void)thread;
  const chip_job* job = argument;
  const npl_attention* attention = job->op->parameters;
  const size_t width = job->op->state->width, heads = job->op->state->heads,
               queries = job->op->inputs[0]->width / width;
  const size_t head = index % queries / (queries / heads);
  const size_t seen = attention->causal ? job->end - job->rows + index / queries + 1 : job->end;
  float *y = memset(job->y + index * width, 0, width * sizeof(float)), largest = -INFINITY, total = 0;
  for (size_t position = 0; position < seen; ++position) {
    const uint16_t* key = job->cache + (position * heads + head) * 2 * width;
    const float score = attention->scale * dot(key, job->a + index * width, width);
    const float kept = score > largest ? expf(largest - score) : 1;
    largest = fmaxf(largest, score);
    const float weight = expf(score - largest);
    total = total * kept + weight;
    for (size_t d = 0; d < width; ++d) y[d] = y[d] * kept + weight * from_half(key[width + d]);
  }
  for (size_t d = 0; d < width; ++d) y[d] /= total;
}

static void compute_row(const chip_job* job, size_t row) {
  const size_t width = job->op->outputs[0]->width;
  const float *a = job->a + row * job->op->inputs[0]->width, *b = job->b != NULL ? job->b + row * width : NULL;
  float* y = job->y + row * width;
  int32_t id;
  switch (job->op->kind) {
    case NPL_OP_EMBED:
      memcpy(&id, a, sizeof id);
      for (size_t i = 0; i < width; ++i) y[i] = from_half(((const uint16_t*)job->weights[0])[(size_t)id * width + i]);
      break;
    case NPL_OP_RMS_NORM: rms_norm(job, a, y, width); break;
    case NPL_OP_ROTATE: rotate(job, a, y, width); break;
    case NPL_OP_ROPE: rope(job, a, y, width, job->end - job->rows + row); break;
    case NPL_OP_PICK: memcpy(y, a + (job->tokens - job->rows) * width, width * sizeof(float)); break;
    case NPL_OP_AFFINE:
      for (size_t i = 0; i < width; ++i) y[i] = a[i] * ((const float*)job->weights[0])[i];
      for (size_t i = 0; job->weights[1] != NULL && i < width; ++i) y[i] += ((const float*)job->weights[1])[i];
      break;
    case NPL_OP_ADD:
      for (size_t i = 0; b != NULL && i < width; ++i) y[i] = a[i] + b[i];
      break;
    default: /* SiLU */
      for (size_t i = 0; i < width; ++i) y[i] = a[i] / (1 + expf(-a[i])) * (b != NULL ? b[i] : 1);
  }
}

void chip_compute(const chip_job* job) {
  const npl_op* op = job->op;
  if (job->rows == 0) return;
  if (op->kind == NPL_OP_STORE_KV) {
    store_kv(job);
  } else if (op->kind == NPL_OP_MATMUL) {
    job->host->parallel_for(job->host, op->outputs[0]->width, multiply_by_matrix_row, (void*)job);
  } else if (op->kind == NPL_OP_ATTENTION) {
    const size_t heads = job->rows * op->inputs[0]->width / op->state->width;
    job->host->parallel_for(job->host, (uint32_t)heads, attend_with_one_head, (void*)job);
  } else {
    for (size_t row = 0; row < job->rows; ++row) compute_row(job, row);
  }
}
