"""Times Nopal, a native build of llama.cpp and OpenVINO GenAI in turn, on the same model and threads."""

import argparse
import os
import platform
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from hub_files import PATTERNS, download
from measure import DECODE, DEPTH, PREFILL, Contender, Llama, Nopal, finish, json_of, milliseconds, peak_memory, start
from openvino_peer import OpenVino
from peer import COMMIT, Peer, call
from random_model import random_model

ROOT = Path(__file__).resolve().parents[2]
MODELS = [*(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")), "HuggingFaceTB/SmolLM3-3B"]
SPEEDS = [f"Prefill {PREFILL}, tokens/s", f"Decode {DECODE}, tokens/s", f"Decode at depth {DEPTH}, tokens/s"]
COSTS = ["Peak resident, MB", "Peak private, MB", "Start to first token, ms", "The same from the disk, ms"]
LONG_PREFILL = 10 * PREFILL

Figures = dict[str, dict[Contender, float]]


def cold_milliseconds(contender: Contender) -> float:
    """To the first token, with the model's file dropped from the page cache."""
    with contender.model.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return milliseconds(contender.first_token())


def measure_all(contenders: list[Contender], rounds: int, depth_runs: int, brief: bool) -> Figures:
    """Medians. The contenders take turns, so that a machine that drifts treats them alike."""
    samples: dict[str, dict[Contender, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for contender in contenders:
            prefill, decode = contender.speeds(json_of(contender.benchmark(PREFILL, DECODE, 0, 1)))
            samples[SPEEDS[0]][contender] += prefill
            samples[SPEEDS[1]][contender] += decode
            if not brief:
                samples[COSTS[2]][contender] += [milliseconds(contender.first_token()) for _ in range(2)]
    for contender in [] if brief else contenders:
        samples[SPEEDS[2]][contender] += contender.speeds(json_of(contender.benchmark(0, DECODE, DEPTH, depth_runs)))[1]
        samples[COSTS[3]][contender] += [cold_milliseconds(contender) for _ in range(3)]
        for label, peak in zip(COSTS, peak_memory(contender.benchmark(PREFILL, DECODE, 0, 1)), strict=False):
            samples[label][contender].append(peak)
    return {label: {who: statistics.median(values) for who, values in row.items()} for label, row in samples.items()}


def print_ratios(figures: Figures, ours: Nopal) -> None:
    print("| | Nopal | llama.cpp | Ratio | llama.cpp's best setting |\n|---|---|---|---|---|")
    for label in filter(figures.__contains__, SPEEDS + COSTS):
        others = {who: value for who, value in figures[label].items() if who is not ours}
        best = (max if label in SPEEDS else min)(others, key=others.__getitem__)
        own = figures[label][ours]
        print(f"| {label} | {own:.1f} | {others[best]:.1f} | {own / others[best]:.2f} | {best.name} |")


def print_second_peer(ours: Nopal, openvino: OpenVino, rounds: int) -> None:
    def own_speeds() -> list[float]:
        return [runs[0] for runs in ours.speeds(json_of(ours.benchmark(PREFILL, DECODE, 0, 1)))]

    turns = [(*own_speeds(), *openvino.speeds()) for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*turns, strict=True)]
    for label, own, theirs in zip(SPEEDS, medians[:2], medians[2:], strict=False):
        print(f"- {label}: {own:.1f} against OpenVINO GenAI's {theirs:.1f}, {own / theirs:.2f} times.")


def print_sharing(figures: Figures, ours: Nopal) -> None:
    for label, sizes, part in zip(SPEEDS, [(PREFILL, 0), (0, DECODE)], ["prefill", "decode"], strict=False):
        pair = [start(ours.benchmark(*sizes, 0, 7)) for _ in range(2)]
        speeds = [float(re.findall(rf'"{part}_tps":([\d.]+)', finish(process).decode())[0]) for process in pair]
        print(f"- Of two processes at once, the slower keeps {min(speeds) / figures[label][ours]:.0%} in {part}.")


def print_long_prefill(ours: Nopal) -> None:
    costs = []
    for tokens in (PREFILL, LONG_PREFILL):
        ops = json_of([*ours.benchmark(tokens, 0, 0, 1), "--profile"])["profile"]["prefill"]["ops"]
        attention = sum(op["ms"] for op in ops if op["name"] == "attention") / tokens
        costs.append(f"{attention:.3f} + {sum(op['ms'] for op in ops) / tokens - attention:.3f} ms at {tokens}")
    print(f"- Attention + all else, for each token of a prefill: {'; '.join(costs)}.")


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def parse_arguments() -> argparse.Namespace:
    shared = ROOT.parent / "shared"
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="hub ids, folders, or for random weights, configs")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, help="0 only prepares the files")
    parser.add_argument("--thorough", action="store_true", help="time that conversion, and not a first run's")
    parser.add_argument("--brief", action="store_true", help="only prefill and decode")
    parser.add_argument("--no-openvino", action="store_true", help="leave out the second peer")
    parser.add_argument("--depth-runs", type=int, default=3, help="the peer takes minutes over each")
    parser.add_argument("--nopal", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help="where the peer and both sides' models are kept")
    text = Path(os.environ.get("NOPAL_DATA", shared / "data"), "wikitext2/calibration.txt")
    parser.add_argument("--calibration", type=Path, default=text, help="for the peer; used if it exists")
    return parser.parse_args()


def prepare(model: str, peer: Peer, arguments: argparse.Namespace) -> tuple[Nopal, list[Path], OpenVino | None]:
    """Nopal with its file, llama.cpp's files, and the second peer, which gets only published models."""
    source, name = Path(model), Path(model).name
    calibration = arguments.calibration if arguments.calibration.exists() else None
    options: list[object] = [] if arguments.thorough else ["--quick"]
    if source.is_file():
        name, calibration = f"random-{source.stem}", None
        source = random_model(source, arguments.work / name)
        options = ["--force", *(options or ["--calibration", source / "calibration.txt"])]
    elif not source.is_dir():
        source = download(model, (*PATTERNS, "*.jinja"))
    files = peer.quantized(source, name, calibration)
    method = "thorough" if arguments.thorough else "quick"
    ours = Nopal(arguments.nopal, arguments.work / f"{name}-{method}.cact", arguments.threads)
    if not ours.model.exists():
        call(ours.program, "convert", source, "-o", ours.model, "--threads", ours.threads, *options)
    has_second = not arguments.no_openvino and not Path(model).is_file()
    return ours, files, OpenVino(arguments.work, source, name, ours.threads) if has_second else None


def main() -> None:
    arguments = parse_arguments()
    work: Path = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    peer = Peer(work)
    peer.build()

    for model in arguments.models:
        ours, files, openvino = prepare(model, peer, arguments)
        if arguments.rounds == 0:
            continue
        name = ours.model.stem
        bench = peer.programs / "llama-bench"
        peers = [Llama(bench, file, ours.threads, flash) for file in files for flash in (True, False)]

        print(f"timing {name}", file=sys.stderr)
        figures = measure_all([ours, *peers], arguments.rounds, arguments.depth_runs, arguments.brief)
        kernels = json_of(ours.benchmark(1, 0, 0, 1))["kernels"]
        print(f"\n{name} on {processor()}, {ours.threads} threads, {kernels} kernels, llama.cpp {COMMIT}\n")
        print_ratios(figures, ours)
        sizes = ", ".join(f"{file.name} {file.stat().st_size / 1e6:.1f} MB" for file in [ours.model, *files])
        print(f"\n- Files: {sizes}.", flush=True)
        if openvino:
            print_second_peer(ours, openvino, arguments.rounds)
        if arguments.brief:
            continue
        print_sharing(figures, ours)
        print_long_prefill(ours)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
