"""Counts, under QEMU, the instructions of a prefill and of a decode step on arm64, for Nopal and for llama.cpp."""

import argparse
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from peer import Peer, call

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PREFILL_TOKENS, DECODE_STEPS = 32, 4
# Each tier's CPU, and what llama.cpp is compiled for there.
TIERS = {
    "neon-dot": ("cortex-a76", "armv8.2-a+dotprod+fp16"),
    "neon-i8mm": ("max,pauth-impdef=on", "armv8.2-a+dotprod+fp16+i8mm"),
}


def build_peer(peer: Peer, architecture: str) -> Path:
    peer.download()
    folder = peer.folder / "peer-arm64"
    options = ["--toolchain", ROOT / "cmake/aarch64-linux-gnu.cmake", f"-DGGML_CPU_ARM_ARCH={architecture}"]
    options += ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=OFF", "-DGGML_OPENMP=OFF", "-DLLAMA_BUILD_COMMON=OFF"]
    call(
        "cmake", "-S", peer.source, "-B", folder, "-G", "Ninja", "--log-level=ERROR", "-DLLAMA_BUILD_APP=OFF", *options
    )
    call("cmake", "--build", folder, "--target", "llama")
    headers = [f"-I{peer.source}/include", f"-I{peer.source}/ggml/include"]
    libraries = [f"-L{folder}/bin", "-lllama", f"-Wl,-rpath,{folder}/bin"]
    call("aarch64-linux-gnu-g++", HERE / "peer_steps.cpp", *headers, *libraries, "-o", folder / "peer_steps")
    return folder / "peer_steps"


def one_run(command: Sequence[object]) -> int:
    """The command ends in a number of runs. The difference between two of them leaves out loading and warming up."""
    counts = []
    for runs in (1, 2):
        result = subprocess.run([*map(str, command), str(runs)], capture_output=True, text=True, check=True)
        counts.append(int(re.findall(r"^instructions: (\d+)", result.stderr, re.MULTILINE)[-1]))
    return counts[1] - counts[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help=".cact files for Nopal, and GGUF files for llama.cpp")
    parser.add_argument("--nopal", type=Path, default=ROOT / "build/packaging/phone/bin/nopal")
    parser.add_argument("--sysroot", type=Path, default=ROOT / "build/packaging/arm64-root")
    parser.add_argument("--work", type=Path, default=Path.home() / ".cache/nopal-dev/bench")
    parser.add_argument("--tier", choices=TIERS, action="append")
    arguments = parser.parse_args()
    counter = arguments.work / "count_instructions.so"
    arguments.work.mkdir(parents=True, exist_ok=True)
    call("cc", "-O2", "-shared", "-fPIC", HERE / "count_instructions.c", "-o", counter)

    print("| Tier | File | Millions a token of prefill | Millions a decode step |\n|---|---|---|---|")
    for tier in arguments.tier or TIERS:
        cpu, architecture = TIERS[tier]
        qemu = [ROOT / "tools/toolchains", "qemu", "qemu-execve-aarch64", "-L", arguments.sysroot, "-cpu", cpu]
        qemu += ["-plugin", counter]
        for model in arguments.models:
            if model.suffix == ".cact":
                start = [*qemu, arguments.nopal, "benchmark", model, "--threads", 1]
                # The first start checks the file.
                subprocess.run(list(map(str, [*start, "--prefill", 1, "--decode", 0])), capture_output=True, check=True)
                prefill = one_run([*start, "--prefill", PREFILL_TOKENS, "--decode", 0, "--runs"])
                decode = one_run([*start, "--prefill", 0, "--decode", DECODE_STEPS, "--runs"])
            else:
                start = [*qemu, build_peer(Peer(arguments.work), architecture), model]
                prefill, decode = one_run([*start, PREFILL_TOKENS, 1]), one_run([*start, 1, DECODE_STEPS])
            print(
                f"| {tier} | {model.name} | {prefill / PREFILL_TOKENS / 1e6:.1f} | {decode / DECODE_STEPS / 1e6:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
