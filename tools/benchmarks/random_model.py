"""A model of random weights in the shape of a config.json, for timing a family whose weights cannot be had."""

import json
import shutil
from pathlib import Path

from hub_files import download
from peer import unfinished

# Both runtimes need a tokenizer, and the peer takes only those that it knows. The vocabulary keeps its real size.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Two windows, the least that a conversion takes. Random weights have no quality for more to protect.
CALIBRATION = " ".join(map(str, range(300)))


def random_model(config_file: Path, folder: Path) -> Path:
    """Makes the folder unless it is there. `calibration.txt` in it is for Nopal."""
    if folder.exists():
        return folder
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    settings = json.loads(config_file.read_text())
    config = AutoConfig.for_model(settings.pop("model_type"), **settings)
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(unfinished(folder))
    for file in download(TOKENIZER, ("*.json",)).glob("token*"):
        shutil.copy(file, unfinished(folder))
    (unfinished(folder) / "calibration.txt").write_text(CALIBRATION)
    return unfinished(folder).rename(folder)
