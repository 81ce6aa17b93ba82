"""Loads, checks and evaluates a Core ML package with coremltools. Every result is rounded to half precision."""

import json
import re
import tempfile
from functools import partial
from pathlib import Path

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder
from coremltools.converters.mil.frontend.milproto.load import load as load_program
from coremltools.converters.mil.mil import Function, types
from coremltools.libmilstoragepython import _BlobStorageWriter

from tests.backends.npu.coreml.prediction import serve_predictions
from tests.backends.npu.stand_in.formulas import pointwise_conv, to_half


def shape_of(declared):
    kind = declared.type.stateType.wrappedType if declared.type.HasField("stateType") else declared.type
    return tuple(axis.constant.size for axis in kind.tensorType.dimensions)


def check_manifest(package):
    manifest = json.loads((package / "Manifest.json").read_text())
    paths = {key: item["path"] for key, item in manifest["itemInfoEntries"].items()}
    assert paths.pop(manifest["rootModelIdentifier"]) == "com.apple.CoreML/model.mlmodel"
    assert list(paths.values()) == ["com.apple.CoreML/weights"]


def blobs_of(operation):
    values = [binding.value for argument in operation.inputs.values() for binding in argument.arguments]
    return [
        value.blobFileValue for value in [*values, *operation.attributes.values()] if value.HasField("blobFileValue")
    ]


def check_function(written, description, loaded):
    """For the faults that coremltools lets through, and a device would not."""
    assert written.opset == "CoreML8"
    block = written.block_specializations["CoreML8"]
    variables = [*written.inputs, *(output for operation in block.operations for output in operation.outputs)]
    shapes = {variable.name: shape_of(variable) for variable in variables}
    assert len(shapes) == len(variables) and all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_@]*", name) for name in shapes)
    assert max(max(shape, default=0) for shape in shapes.values()) <= 16384

    states = [one.name for one in written.inputs if one.type.HasField("stateType")]
    assert all(shapes[name][-1] % 32 == 0 for name in states)
    for features, names in (
        (description.input, [one.name for one in written.inputs if one.name not in states]),
        (description.state, states),
        (description.output, block.outputs),
    ):
        arrays = [one.type.stateType.arrayType if names is states else one.type.multiArrayType for one in features]
        described = [
            (one.name, tuple(array.shape), array.dataType) for one, array in zip(features, arrays, strict=True)
        ]
        assert described == [(name, shapes[name], ct.proto.FeatureTypes_pb2.ArrayFeatureType.FLOAT16) for name in names]

    operations = {operation.name: operation for operation in loaded.operations}
    for operation in block.operations:
        (output,) = operation.outputs
        seen = operations[output.name]
        assert operation.type == "const" or set(operation.inputs) == set(seen.inputs), "a default was left out"
        assert tuple(seen.outputs[0].shape) == shapes[output.name]
        assert all(blob.fileName == "@model_path/weights/weight.bin" for blob in blobs_of(operation))


def check_weight_file(path):
    """Apple's own writer, given the same blobs, makes the same file."""
    data, at = path.read_bytes(), 64
    forms = {1: "fp16", 3: "uint8", 10: "uint2", 11: "uint4", 13: "uint6"}
    with tempfile.TemporaryDirectory() as folder:
        reader, writer = ct.libmilstoragepython._BlobStorageReader(str(path)), _BlobStorageWriter(f"{folder}/theirs")
        while at < len(data):
            _, element, size = np.frombuffer(data, "u4, u4, u8", 1, at)[0].tolist()
            values = getattr(reader, f"read_{forms[element]}_data")(at)
            assert getattr(writer, f"write_{forms[element]}_data")(values) == at
            at += 64 + -(-size // 64) * 64
        del writer
        assert Path(folder, "theirs").read_bytes() == data


def predict(function, inputs):
    assert {name: x.shape for name, x in inputs.items()} == {name: x.shape for name, x in function.inputs.items()}
    values = dict(inputs)
    for operation in function.operations:
        (output,) = operation.outputs
        if operation.op_type == "const" or operation.op_type.startswith("constexpr_"):
            value = output.val if operation.op_type == "const" else operation.materialized_val_inference()
            values[output.name] = value.astype("f4") if output.dtype == types.fp16 else value
            continue
        arguments = {
            key: [values[one.name] for one in given] if isinstance(given, tuple | list) else values[given.name]
            for key, given in operation.inputs.items()
        }
        if operation.op_type == "read_state":  # coremltools has no evaluation of this, or of the next
            values[output.name] = arguments["input"]
        elif operation.op_type == "conv":
            values[output.name] = to_half(pointwise_conv(**arguments))
        else:
            with Function({}, opset_version=ct.target.iOS18):
                values[output.name] = to_half(getattr(Builder, operation.op_type)(**arguments).val)
        assert values[output.name].shape == output.shape
    return {output.name: values[output.name] for output in function.outputs}


def load(compiled):
    """The stand-in compiles a package by renaming it."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "span.mlpackage")
        package.symlink_to(compiled)
        model = ct.models.MLModel(str(package), skip_model_load=True)
        spec = model.get_spec()
        program = load_program(spec, spec.specificationVersion, model.weights_dir)
    check_manifest(compiled)
    check_weight_file(compiled / "Data/com.apple.CoreML/weights/weight.bin")
    descriptions = {description.name: description for description in spec.description.functions}
    assert spec.specificationVersion == 9 and spec.description.defaultFunctionName in descriptions
    assert set(descriptions) == set(program.functions)
    for name, function in program.functions.items():
        check_function(spec.mlProgram.functions[name], descriptions[name], function)
    return {
        name: (
            partial(predict, function),
            {one.name: tuple(one.type.stateType.arrayType.shape) for one in descriptions[name].state},
        )
        for name, function in program.functions.items()
    }


if __name__ == "__main__":
    serve_predictions(load)
