"""Copies Silero's safetensors file without the weights that are never used, and with the rest in fewer bits."""

import json
import struct
import sys
from pathlib import Path

# These layers see so few positions that their other taps only ever meet padding.
USED_TAPS = {"conv3.weight": (1, 2), "conv4.weight": (1,)}
BLOCK, BITS = 32, 11


def in_blocks(values: list[float]) -> bytes:
    """Each block is a half-precision step, and then its values as unsigned counts of steps, low bits first."""
    zero, packed = 1 << (BITS - 1), b""
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        step = struct.pack("<e", max(map(abs, block)) / (zero - 4))  # with room for the step's own rounding
        counts = [round(value / struct.unpack("<e", step)[0]) + zero for value in block]
        assert all(0 <= count < 2 * zero for count in counts)
        packed += step + sum(count << (i * BITS) for i, count in enumerate(counts)).to_bytes(
            BLOCK * BITS // 8, "little"
        )
    return packed


source = Path(sys.argv[1]).read_bytes()
start = 8 + struct.unpack_from("<Q", source)[0]
tensors, data = json.loads(source[8:start]), b""
del tensors["stft_conv.weight"]  # a Fourier transform, which spectrum.cpp does without
for name, tensor in tensors.items():
    begin, end = tensor["data_offsets"]
    stored = source[start + begin : start + end]
    values = [value for (value,) in struct.iter_unpack("<f", stored)]
    if name in USED_TAPS:
        values = [value for i, value in enumerate(values) if i % 3 in USED_TAPS[name]]
        tensor["shape"][-1] = len(USED_TAPS[name])
    # The LSTM loses no more to blocks than to half precision, at which all matrices run. The convolutions would.
    if name.startswith("lstm_cell.weight"):
        stored, tensor["dtype"] = in_blocks(values), "BLOCKS"
    elif ".weight" in name:
        stored, tensor["dtype"] = struct.pack(f"<{len(values)}e", *values), "F16"
    tensor["data_offsets"] = [len(data), len(data) + len(stored)]
    data += stored
header = json.dumps(tensors).encode()
Path(sys.argv[2]).write_bytes(struct.pack("<Q", len(header)) + header + data)
