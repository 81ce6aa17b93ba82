/* Stands for a vendor's hardware: it computes ops in its own memory, here with plain loops. */
#ifndef ACCELERATOR_CHIP_H
#define ACCELERATOR_CHIP_H

#include <nopal/plugin.h>

/* One op, on rows that stand for consecutive positions. Every pointer but `op` and `host` is to the chip's memory. */
typedef struct chip_job {
  const npl_host* host;
  const npl_op* op;
  const void* weights[2]; /* a matrix in half precision, row after row; a vector in floats */
  const float* a;
  const float* b;
  float* y;
  uint16_t* cache;  /* [position][head][key, value][width] */
  float* workspace; /* as wide as y */
  size_t rows;
  size_t end; /* the position after the last row's */
  size_t tokens;
} chip_job;

void chip_compute(const chip_job* job);

float from_half(uint16_t half);
uint16_t to_half(float value);

#endif
