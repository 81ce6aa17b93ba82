"""Runs one program once, and returns its figures. Both runtimes are timed and weighed by the same code."""

import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

PREFILL, DECODE, DEPTH = 512, 128, 4096
# With SmolLM2's template, 37 tokens.
SHORT_PROMPT, SHORT_PROMPT_TOKENS = "What is the capital of France?", 37

Command = Sequence[object]


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def start(command: Command) -> subprocess.Popen[bytes]:
    return subprocess.Popen(words(command), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(process: subprocess.Popen[bytes]) -> bytes:
    output, errors = process.communicate()
    if process.returncode != 0:
        raise SystemExit(f"{process.args!r} failed:\n{errors.decode(errors='replace')[-2000:]}")
    return output


def json_of(command: Command) -> Any:
    return json.loads(finish(start(command)))


def milliseconds(command: Command) -> float:
    began = time.perf_counter()
    finish(start(command))
    return (time.perf_counter() - began) * 1000


def peak_memory(command: Command) -> tuple[float, float]:
    """Peak resident and peak private MB. Polling takes time from the program, so this run is not timed."""
    peaks = {"VmHWM": 0.0, "RssAnon": 0.0}
    with tempfile.TemporaryFile() as log, subprocess.Popen(words(command), stdout=log, stderr=log) as process:
        while process.poll() is None:
            with suppress(OSError):
                for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                    key, _, value = line.partition(":")
                    if key in peaks:
                        peaks[key] = max(peaks[key], int(value.split()[0]) * 1024 / 1e6)
            time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit(f"{words(command)} failed")
    return peaks["VmHWM"], peaks["RssAnon"]


class Contender(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def model(self) -> Path: ...
    def benchmark(self, prefill: int, decode: int, depth: int, runs: int) -> Command: ...
    def speeds(self, output: Any) -> tuple[list[float], list[float]]: ...
    def first_token(self) -> Command: ...


@dataclass(frozen=True)
class Nopal:
    program: Path
    model: Path
    threads: int
    name: str = "Nopal"

    def command(self, verb: str, *arguments: object) -> Command:
        return [self.program, verb, self.model, "--threads", self.threads, "--json", *arguments]

    def benchmark(self, prefill: int, decode: int, depth: int, runs: int) -> Command:
        return self.command("benchmark", "--prefill", prefill, "--decode", decode, "--depth", depth, "--runs", runs)

    def speeds(self, output: Any) -> tuple[list[float], list[float]]:
        return output["prefill_runs"], output["decode_runs"]

    def first_token(self) -> Command:
        return self.command("run", "-p", SHORT_PROMPT, "--max-tokens", 1)


@dataclass(frozen=True)
class Llama:
    program: Path
    model: Path
    threads: int
    flash_attention: bool

    @property
    def name(self) -> str:
        return f"{self.model.stem.rpartition('-')[2]}, flash attention {'on' if self.flash_attention else 'off'}"

    def benchmark(self, prefill: int, decode: int, depth: int, runs: int) -> Command:
        setting = ["-m", self.model, "-t", self.threads, "-fa", int(self.flash_attention)]
        return [self.program, *setting, "-p", prefill, "-n", decode, "-d", depth, "-r", runs, "-o", "json"]

    def speeds(self, output: Any) -> tuple[list[float], list[float]]:
        prefill = [speed for test in output if test["n_prompt"] for speed in test["samples_ts"]]
        return prefill, [speed for test in output if test["n_gen"] for speed in test["samples_ts"]]

    def first_token(self) -> Command:
        return [*self.benchmark(SHORT_PROMPT_TOKENS, 0, 0, 1), "--no-warmup"]
