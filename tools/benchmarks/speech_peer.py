"""Installs a speech model's peer outside the tree, converts the model for it, and keeps what it wrote."""

import json
import sys
from pathlib import Path
from typing import Any, ClassVar

from measure import Command, finish, start
from parakeet_gguf import write_gguf
from peer import install_environment, made, unfinished

HERE = Path(__file__).resolve().parent
# The converter needs PyTorch and transformers, which this environment has and the peer's must not weigh.
CONVERT = "import sys; sys.path.append(sys.argv.pop(1)); from ctranslate2.converters.transformers import main; main()"

Settings = dict[str, dict[str, object]]


class SpeechPeer:
    name: ClassVar[str]
    # All decode greedily. The first is its default otherwise, and gives the error rate; speed is that of the fastest.
    settings: ClassVar[Settings]

    def __init__(self, work: Path, source: Path, model_name: str, threads: int) -> None:
        stem = self.name.replace(".", "-")
        self.environment, self.threads = work / stem, threads
        self.model, self.kept = work / f"{model_name}-{stem}", work / f"{model_name}-{stem}.jsonl"
        self.script = HERE / f"{stem.replace('-', '_')}_run.py"
        if install_environment(self.environment, HERE / f"{stem}-requirements.txt"):
            self.kept.unlink(missing_ok=True)
        self.convert(source)

    def convert(self, source: Path) -> None:
        raise NotImplementedError

    def command(self, setting: dict[str, object], files: list[Path]) -> Command:
        return [self.environment / "bin/python", self.script, self.model, self.threads, json.dumps(setting), *files]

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


class FasterWhisper(SpeechPeer):
    name = "faster-whisper"
    settings: ClassVar[Settings] = {
        "plain": {},
        "no-timestamps": {"without_timestamps": True, "condition_on_previous_text": False},
        "batch-8": {"batch_size": 8},
        "batch-16": {"batch_size": 16},
    }

    def convert(self, source: Path) -> None:
        packages = next(self.environment.glob("lib/*/site-packages"))
        options = ["--quantization", "int8", "--force", "--copy_files", "tokenizer.json", "preprocessor_config.json"]
        paths = ["--model", source, "--output_dir", unfinished(self.model)]
        made(self.model, sys.executable, "-c", CONVERT, packages, *paths, *options)


class TranscribeCpp(SpeechPeer):
    name = "transcribe.cpp"
    settings: ClassVar[Settings] = {
        "q8_0": {},
        "q8_0-short": {"seconds": 15},
        "q4_0": {"type": "Q4_0"},
        "q4_0-short": {"type": "Q4_0", "seconds": 15},
    }

    def convert(self, source: Path) -> None:
        self.model.mkdir(exist_ok=True)
        for kind in ("Q8_0", "Q4_0"):
            if not (file := self.model / f"{kind}.gguf").exists():
                write_gguf(source, unfinished(file), kind)
                unfinished(file).rename(file)
