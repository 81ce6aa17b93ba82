"""Times a language model on Linux with less memory than its file.

A real cap needs the right to make a cgroup, so this does the kernel's part itself. After each token, it drops experts
from the page cache at random, until they, the other weights and the process's own memory fit. A model without experts
loses any of its weights. The next tokens then read them from the disk. The time that the dropping takes is not counted.
"""

import argparse
import ctypes
import json
import mmap
import os
import re
import time
from pathlib import Path

import nopal
import numpy as np
from nopal._library import JsonCallback, ask

PIECE = 2 << 20  # the page cache may hold a mapped file in huge pages
LIBC = ctypes.CDLL(None)


def own_figure(file: str, key: str) -> int:
    return int(re.findall(rf"^{key}:\s+(\d+)", Path("/proc/self", file).read_text(), re.MULTILINE)[0])


class Cap:
    """`tensors` are those of the file, which this process has mapped."""

    def __init__(self, path: Path, tensors: list[tuple[str, int]]) -> None:
        self.descriptor, self.size = os.open(path, os.O_RDONLY), path.stat().st_size
        maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith(str(path))]
        self.base = int(maps[0][0].split("-")[0], 16) - int(maps[0][2], 16)
        self.may_drop = np.ones(-(-self.size // PIECE), bool)
        has_experts = any(".experts." in name for name, _ in tensors)
        start = 64
        for name, size in tensors:
            if has_experts and ".experts." not in name:
                self.may_drop[start // PIECE : (start + size) // PIECE + 1] = False
            start += -(-size // 64) * 64
        self.may_drop[start // PIECE :] = False
        self.random = np.random.default_rng(0)

    def enforce(self, most: float) -> int:
        """Gives the bytes that were in use before."""
        pages = np.zeros(len(self.may_drop) * PIECE // mmap.PAGESIZE, np.uint8)
        if LIBC.mincore(ctypes.c_void_p(self.base), ctypes.c_size_t(self.size), ctypes.c_void_p(pages.ctypes.data)):
            raise OSError("the model is not mapped in one piece")
        resident = (pages & 1).reshape(len(self.may_drop), -1).sum(1, dtype=np.int64) * mmap.PAGESIZE
        before = used = int(resident.sum()) + 1024 * own_figure("status", "RssAnon")
        for piece in self.random.permutation(np.flatnonzero(self.may_drop & (resident > 0))).tolist():
            if used <= most:
                break
            LIBC.madvise(ctypes.c_void_p(self.base + piece * PIECE), ctypes.c_size_t(PIECE), mmap.MADV_DONTNEED)
            os.posix_fadvise(self.descriptor, piece * PIECE, PIECE, os.POSIX_FADV_DONTNEED)
            used -= resident[piece]
        return before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda path: Path(path).resolve())
    parser.add_argument(
        "--shares", type=float, nargs="+", default=[2, 0.37], help="of the file, to keep between tokens"
    )
    parser.add_argument("--tokens", type=int, default=128)
    arguments = parser.parse_args()
    model = nopal.Runtime().open(arguments.model)
    tensors = ask("inspect", model._handle, None)["tensors"]
    cap = Cap(arguments.model, [(tensor["name"], tensor["bytes"]) for tensor in tensors])
    for share in arguments.shares:
        print(json.dumps({"share": share} | decode(model.session(), cap, share, arguments.tokens)))


def decode(session: nopal.Session, cap: Cap, share: float, tokens: int) -> dict[str, float]:
    seconds, used, read, last = [], [], [], time.perf_counter()

    def after_token(_: object, event: bytes) -> int:
        nonlocal last
        if json.loads(event)["type"] != "logprobs":
            return 0
        seconds.append(time.perf_counter() - last)
        used.append(cap.enforce(share * cap.size))
        read.append(own_figure("io", "read_bytes"))
        last = time.perf_counter()
        return 0

    # Sampling keeps random weights from repeating one token, whose experts would all stay in memory.
    request = {"prompt": "Once upon a time", "max_tokens": tokens, "temperature": 2, "seed": 1, "top_k": 0, "top_p": 1}
    request |= {"stop_repetition": False, "logprobs": 1}
    ask("complete_events", session._handle, request, JsonCallback(after_token), None)
    count = len(seconds) - 1
    return {
        "tokens_per_second": round(count / sum(seconds[1:]), 1),
        "peak_share": round(max(used[1:]) / cap.size, 3),
        "mb_read_per_token": round((read[-1] - read[0]) / count / 1e6, 1),
    }


if __name__ == "__main__":
    main()
