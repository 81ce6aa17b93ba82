"""Installs faster-whisper outside the tree, converts a model for it, and keeps what it wrote."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from measure import Command, finish, start
from peer import call, made, unfinished

HERE = Path(__file__).resolve().parent
PINS = HERE / "speech-requirements.txt"
# All decode greedily. The first is its default otherwise, and gives the error rate; speed is that of the fastest.
SETTINGS: dict[str, dict[str, object]] = {
    "plain": {},
    "no-timestamps": {"without_timestamps": True, "condition_on_previous_text": False},
    "batch-8": {"batch_size": 8},
    "batch-16": {"batch_size": 16},
}
# The converter needs PyTorch and transformers, which this environment has and the peer's must not weigh.
CONVERT = "import sys; sys.path.append(sys.argv.pop(1)); from ctranslate2.converters.transformers import main; main()"


class FasterWhisper:
    def __init__(self, work: Path, source: Path, name: str, threads: int) -> None:
        self.environment, self.threads = work / "faster-whisper", threads
        self.model, self.kept = work / f"{name}-ct2", work / f"{name}-ct2.jsonl"
        installed = self.environment / "pins"
        if not installed.exists() or installed.read_text() != PINS.read_text():
            call(sys.executable, "-m", "venv", "--clear", self.environment)
            call(self.environment / "bin/python", "-m", "pip", "install", "--quiet", "--requirement", PINS)
            self.kept.unlink(missing_ok=True)
            shutil.copy(PINS, installed)
        packages = next(self.environment.glob("lib/*/site-packages"))
        options = ["--quantization", "int8", "--force", "--copy_files", "tokenizer.json", "preprocessor_config.json"]
        paths = ["--model", source, "--output_dir", unfinished(self.model)]
        made(self.model, sys.executable, "-c", CONVERT, packages, *paths, *options)

    def command(self, setting: dict[str, object], files: list[Path]) -> Command:
        program = [self.environment / "bin/python", HERE / "faster_whisper_run.py"]
        return [*program, self.model, self.threads, json.dumps(setting), *files]

    def transcripts(self, files: list[Path]) -> list[str]:
        """Each file is transcribed once, however often this is run or interrupted."""
        if missing := [file for file in files if file.name not in self.known()]:
            process = start(self.command({}, missing))
            with self.kept.open("ab", buffering=0) as kept:
                for line in process.stdout or []:
                    kept.write(line)
            finish(process)
        known = self.known()
        return [known[file.name] for file in files]

    def known(self) -> dict[str, str]:
        lines = self.kept.read_text().splitlines() if self.kept.exists() else []
        results: list[Any] = [json.loads(line) for line in lines]
        return {Path(result["file"]).name: result["text"] for result in results}
