"""Times Nopal and a native build of llama.cpp from a start with an image to the first token, on the same tiles."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from compare import ROOT, processor
from hub_files import download
from measure import Command, Nopal, json_of, milliseconds, words
from peer import COMMIT, Peer, call

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = "What is in this picture?"
ENCODER_TYPES = ("f16", "q8_0")  # those in which llama.cpp's makers publish it


@dataclass(frozen=True)
class Mtmd:
    program: Path
    model: Path
    encoder: Path
    threads: int
    flash_attention: str

    def first_token(self, image: Path) -> Command:
        files = ["-m", self.model, "--mmproj", self.encoder, "--image", image]
        lean = ["--no-warmup", "--fit", "off", "-c", 2048, "-t", self.threads, "-fa", self.flash_attention]
        return [self.program, *files, *lean, "-p", QUESTION, "-n", 1, "--temp", 0, "--perf", "-lv", 4]


def time_peer(peer: Mtmd, image: Path) -> tuple[float, int]:
    """Seconds, and the prompt's tokens."""
    began = time.perf_counter()
    log = subprocess.run(words(peer.first_token(image)), capture_output=True, text=True, check=True).stderr
    return time.perf_counter() - began, int(re.findall(r"prompt eval time =.*?/ *(\d+) tokens", log)[-1])


def time_ours(ours: Nopal, image: Path, detail: str) -> tuple[float, int]:
    began = time.perf_counter()
    result = json_of(ours.command("run", "--image", image, "--image-detail", detail, "-p", QUESTION, "--max-tokens", 1))
    return time.perf_counter() - began, result["prefill_tokens"]


def parse_arguments() -> argparse.Namespace:
    photo = Path(os.environ.get("NOPAL_DATA", ROOT.parent / "shared/data"), "photos/rocket.jpg")
    parser = argparse.ArgumentParser(prog="tools/bench vision", description=__doc__)
    parser.add_argument("model", nargs="?", default=MODEL, help="a hub id or a folder")
    parser.add_argument("--image", type=Path, default=photo)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="0 only prepares the files")
    parser.add_argument("--nopal", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help="where the peer and both sides' models are kept")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    work: Path = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    peer = Peer(work)
    peer.build(["llama-quantize", "llama-mtmd-cli"])
    source, image = Path(arguments.model), arguments.image
    name = source.name
    if not source.is_dir():
        source = download(arguments.model)
    model = peer.quantized(source, name, None)[0]
    encoders = [peer.vision_encoder(source, name, kind) for kind in ENCODER_TYPES]
    ours = Nopal(arguments.nopal, work / f"{name}.cact", arguments.threads)
    if not ours.model.exists():
        call(ours.program, "convert", source, "-o", ours.model)
    call(ours.program, "verify", ours.model)
    if arguments.rounds == 0:
        return

    print("finding the peer's best setting, on a small image", file=sys.stderr)
    program = peer.programs / "llama-mtmd-cli"
    settings = [Mtmd(program, model, file, ours.threads, flash) for file, flash in product(encoders, ("on", "off"))]
    best = min(settings, key=lambda setting: milliseconds([*setting.first_token(image), "--image-max-tokens", 64]))
    rounds = [
        (time_ours(ours, image, "high"), time_peer(best, image), time_ours(ours, image, "low"))
        for _ in range(arguments.rounds)
    ]
    seconds = [statistics.median(time for time, _ in column) for column in zip(*rounds, strict=True)]

    print(f"\n{name} and {image.name} on {processor()}, {ours.threads} threads, llama.cpp {COMMIT}\n")
    print("| | Prompt tokens | Start to first token, s | Ratio |\n|---|---|---|---|")
    labels = ["Nopal", f"llama.cpp: {best.encoder.name}, flash attention {best.flash_attention}", "Nopal, low detail"]
    for label, (_, tokens), own in zip(labels, rounds[0], seconds, strict=True):
        print(f"| {label} | {tokens} | {own:.2f} | {own / seconds[1]:.2f} |")


if __name__ == "__main__":
    main()
