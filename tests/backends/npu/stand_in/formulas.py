"""What numpy lacks, for the evaluators that need nothing else."""

import math

import numpy as np


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def gelu(x, approximate):
    if approximate:
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def softmax(x, axis):
    shares = np.exp(x - x.max(axis, keepdims=True))
    return shares / shares.sum(axis, keepdims=True)


def matmul(a, b, transpose_a, transpose_b):
    return (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)


def pointwise_conv(x, weight, strides, pad_type, pad, dilations, groups, bias=None):
    assert weight.shape[2:] == (1, 1) and pad_type == "valid" and (*strides, groups) == (1, 1, 1)
    y = (weight[:, :, 0, 0] @ x[:, :, 0])[:, :, None]
    return y if bias is None else y + bias[:, None, None]


def cut(x, begin, size):
    return x[tuple(map(slice, begin, begin + size))]


def to_half(x):
    """As floats, since numpy is slow with halves."""
    return x.astype("f2").astype("f4")
