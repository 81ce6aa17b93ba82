"""Runs in the peer's environment: times a prefill and a decode of OpenVINO GenAI, and prints their speeds as JSON."""

import json
import sys
from typing import Any

import numpy as np
import openvino
import openvino_genai


def main() -> None:
    folder, threads, prefill, decode = sys.argv[1], *map(int, sys.argv[2:])
    pipeline = openvino_genai.LLMPipeline(folder, "CPU", INFERENCE_NUM_THREADS=threads)
    random = np.random.default_rng(0)

    # Every prompt is new, so that none is found in the prefix cache.
    def generate(prompt: int, answer: int) -> Any:
        ids = openvino.Tensor(random.integers(100, 10_000, (1, prompt)))
        return pipeline.generate(ids, max_new_tokens=answer, ignore_eos=True, do_sample=False).perf_metrics

    generate(prefill, 4)
    seconds = generate(prefill, 1).get_ttft().mean / 1000, generate(1, decode + 1).get_tpot().mean / 1000
    print(json.dumps({"prefill": prefill / seconds[0], "decode": 1 / seconds[1]}))


if __name__ == "__main__":
    main()
