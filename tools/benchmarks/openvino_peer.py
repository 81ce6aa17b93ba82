"""Installs OpenVINO GenAI outside the tree, and exports a model for it in 4 bits."""

import json
from pathlib import Path

from measure import DECODE, PREFILL, json_of
from peer import install_environment, made, unfinished

HERE = Path(__file__).resolve().parent


class OpenVino:
    def __init__(self, work: Path, source: Path, name: str, threads: int) -> None:
        self.programs, self.model, self.threads = work / "openvino/bin", work / f"{name}-openvino", threads
        install_environment(self.programs.parent, HERE / "openvino-requirements.txt")
        group = 64 if json.loads((source / "config.json").read_text())["hidden_size"] % 128 else 128
        export = ["export", "openvino", "-m", source, "--task", "text-generation-with-past"]
        weights = ["--weight-format", "int4", "--sym", "--group-size", group]
        made(self.model, self.programs / "optimum-cli", *export, *weights, unfinished(self.model))

    def speeds(self) -> tuple[float, float]:
        """Of prefill and decode, in tokens a second."""
        run = json_of([self.programs / "python", HERE / "openvino_run.py", self.model, self.threads, PREFILL, DECODE])
        return run["prefill"], run["decode"]
