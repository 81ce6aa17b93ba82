"""Runs in the peer's environment: transcribes files with faster-whisper in int8, and prints a line of JSON for each."""

import json
import sys
import time

from faster_whisper import BatchedInferencePipeline, WhisperModel


def main() -> None:
    folder, threads, setting, *files = sys.argv[1:]
    options = json.loads(setting)
    model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=int(threads))
    runner = BatchedInferencePipeline(model) if "batch_size" in options else model
    for file in files:
        began = time.perf_counter()
        segments, _ = runner.transcribe(file, language="en", beam_size=1, **options)
        text = "".join(segment.text for segment in segments)
        print(json.dumps({"file": file, "text": text, "seconds": time.perf_counter() - began}), flush=True)


if __name__ == "__main__":
    main()
