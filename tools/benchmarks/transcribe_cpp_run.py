"""Runs in the peer's environment: transcribes files with transcribe.cpp, and prints a line of JSON for each."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import transcribe_cpp

RATE, PAUSE = 16000, 3200


def pieces(samples: Any, longest: int) -> Iterator[Any]:
    """It cuts no long audio itself, so each piece ends at the quietest moment of its last third."""
    while len(samples) > longest:
        cut = min(range(longest * 2 // 3, longest - PAUSE, PAUSE // 4), key=lambda at: samples[at : at + PAUSE].std())
        yield samples[: cut + PAUSE // 2]
        samples = samples[cut + PAUSE // 2 :]
    yield samples


def main() -> None:
    folder, threads, setting, *files = sys.argv[1:]
    options = json.loads(setting)
    model = transcribe_cpp.Model(f"{folder}/{options.get('type', 'Q8_0')}.gguf", backend="cpu")
    session = model.session(n_threads=int(threads))
    for file in files:
        decode = ["ffmpeg", "-v", "error", "-nostdin", "-i", file, "-ac", "1", "-ar", str(RATE), "-f", "f32le", "-"]
        samples = np.frombuffer(subprocess.run(decode, capture_output=True, check=True).stdout, np.float32)
        parts = list(pieces(samples, options.get("seconds", 30) * RATE))
        began = time.perf_counter()
        text = " ".join(session.run(part).text for part in parts)
        print(json.dumps({"file": file, "text": text, "seconds": time.perf_counter() - began}), flush=True)


if __name__ == "__main__":
    main()
