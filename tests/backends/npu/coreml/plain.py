"""Evaluates a Core ML package with numpy alone, and rounds every result to half precision."""

import math
import struct
from collections import defaultdict
from functools import partial

import numpy as np

from tests.backends.npu.coreml.prediction import serve_predictions
from tests.backends.npu.stand_in import formulas

INDEX_BITS = {10: 2, 11: 4, 13: 6, 3: 8}


def layer_norm(x, axes, gamma, beta, epsilon):
    x = x - x.mean(tuple(axes), keepdims=True)
    return x / np.sqrt((x * x).mean(tuple(axes), keepdims=True) + epsilon) * gamma[:, None, None] + beta[:, None, None]


OPERATIONS = {
    "conv": formulas.pointwise_conv,
    "identity": lambda x: x,
    "read_state": lambda input: input,
    "abs": lambda x: np.abs(x),
    "add": lambda x, y: x + y,
    "concat": lambda values, axis, interleave: np.concatenate(values, axis),
    "constexpr_blockwise_shift_scale": lambda data, scale: data * scale,
    "constexpr_lut_to_dense": lambda indices, lut: lut.reshape(-1)[indices],
    "gelu": lambda x, mode: formulas.gelu(x, mode != "EXACT"),
    "layer_norm": layer_norm,
    "matmul": lambda x, y, transpose_x, transpose_y: formulas.matmul(x, y, transpose_x, transpose_y),
    "maximum": lambda x, y: np.maximum(x, y),
    "mul": lambda x, y: x * y,
    "real_div": lambda x, y: x / y,
    "reduce_max": lambda x, axes, keep_dims: x.max(tuple(axes), keepdims=bool(keep_dims)),
    "reduce_mean": lambda x, axes, keep_dims: x.mean(tuple(axes), keepdims=bool(keep_dims)),
    "reshape": lambda x, shape: x.reshape(shape),
    "rsqrt": lambda x, epsilon: (x + epsilon) ** -0.5,
    "sigmoid": formulas.sigmoid,
    "slice_by_size": formulas.cut,
    "softmax": formulas.softmax,
    "tanh": lambda x: np.tanh(x),
    "transpose": lambda x, perm: x.transpose(perm),
}


def varint(data, at):
    number = shift = 0
    while data[at] & 128:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def fields(data):
    """A protobuf message, as lists by field number."""
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        number, at = varint(data, at)
        found[key >> 3].append(data[at : at + number] if key & 7 else number)
        at += number if key & 7 else 0
    return found


def get(data, *path):
    for number in path:
        (data,) = fields(data)[number]
    return data


def entries(items):
    return {get(item, 1).decode(): get(item, 2) for item in items}


def shape_of(value_type):
    if 5 in fields(value_type):  # a state
        value_type = get(value_type, 5, 1)
    return tuple(get(axis, 1, 1) for axis in fields(get(value_type, 1))[3])


def read_blob(weights, offset, shape):
    _, element, size, start = struct.unpack_from("<IIQQ", weights, offset)
    data = np.frombuffer(weights, "u1", size, start)
    if element not in INDEX_BITS:
        return data.view("f2").astype("f4").reshape(shape)
    bits = np.unpackbits(data, count=math.prod(shape) * INDEX_BITS[element], bitorder="little")
    return np.packbits(bits.reshape(*shape, -1), axis=-1, bitorder="little")[..., 0]


def read_value(value, weights):
    shape = shape_of(get(value, 2))
    if 5 in fields(value):
        return read_blob(weights, get(value, 5, 2), shape)
    ((form, [elements]),) = fields(get(value, 3, 1)).items()
    data, numbers, at = get(elements, 1), [], 0
    if form in (4, 7):
        return data.decode() if form == 4 else np.frombuffer(data, "f2").astype("f4").reshape(shape)
    while at < len(data):
        number, at = varint(data, at)
        numbers.append(number)
    return np.reshape(numbers, shape) if shape else numbers[0]


def read_function(function, weights):
    block, constants, steps = fields(get(function, 3, 2)), {}, []
    for operation in map(fields, block[3]):
        kind, output = operation[1][0].decode(), operation[3][0]
        name, arguments = get(output, 1).decode(), {}
        if kind == "const":
            constants[name] = read_value(entries(operation[5])["val"], weights)
            continue
        for parameter, argument in entries(operation[2]).items():
            bindings = list(map(fields, fields(argument)[1]))
            if 2 in bindings[0]:
                constants[name, parameter] = read_value(bindings[0][2][0], weights)
            arguments[parameter] = [
                binding[1][0].decode() if 1 in binding else (name, parameter) for binding in bindings
            ]
        steps.append((OPERATIONS[kind], arguments, name, shape_of(get(output, 2))))
    declared = {get(one, 1).decode(): shape_of(get(one, 2)) for one in fields(function)[1]}
    states = {name: declared[name] for _, arguments, _, _ in steps for name in arguments.get("input", [])}
    return partial(predict, declared, constants, steps, [name.decode() for name in block[2]]), states


def predict(declared, constants, steps, outputs, inputs):
    assert {name: x.shape for name, x in inputs.items()} == declared
    values = constants | inputs
    for operation, arguments, name, shape in steps:
        given = {
            key: values[names[0]] if len(names) == 1 else [values[one] for one in names]
            for key, names in arguments.items()
        }
        values[name] = formulas.to_half(operation(**given))
        assert values[name].shape == shape and max(shape) <= 16384
    return {name: values[name] for name in outputs}


def load(package):
    data = package / "Data/com.apple.CoreML"
    functions = entries(fields(get((data / "model.mlmodel").read_bytes(), 502))[2])
    weights = (data / "weights/weight.bin").read_bytes()
    return {name: read_function(function, weights) for name, function in functions.items()}


if __name__ == "__main__":
    serve_predictions(load)
