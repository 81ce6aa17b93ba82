"""How long after a word's end live captions show it. The ends come from another model, aligned to the reference."""

import json
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
from speech_data import RATE, Recording, samples

ALIGNER = "facebook/wav2vec2-base-960h"
ALIGNER_FRAME_SECONDS = 0.02


def last_frames(scores: Any, labels: list[int], blank: int) -> list[int]:
    """On the likeliest CTC path that spells the labels, the last frame of each."""
    states = np.array([blank, *(state for label in labels for state in (label, blank))])
    may_skip = (states != blank) & (states != np.roll(states, 2))
    best = np.full(len(states), -np.inf)
    best[0] = 0
    moves = []
    for frame in scores:
        before = np.concatenate([[-np.inf, -np.inf], best])
        choices = np.stack([best, before[1:-1], np.where(may_skip, before[:-2], -np.inf)])
        moves.append(choices.argmax(axis=0))
        best = choices.max(axis=0) + frame[states]
    state = len(states) - 2 + int(best[-2:].argmax())
    last: dict[int, int] = {}
    for index in reversed(range(len(moves))):
        last.setdefault(state, index)
        state -= int(moves[index][state])
    return [last[2 * label + 1] for label in range(len(labels))]


def align(clips: list[Recording]) -> dict[str, list[float]]:
    import torch
    from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

    model: Any = Wav2Vec2ForCTC.from_pretrained(ALIGNER)
    processor: Any = Wav2Vec2Processor.from_pretrained(ALIGNER)
    ids = processor.tokenizer.get_vocab()
    ends = {}
    for clip in clips:
        audio = np.frombuffer(samples(clip.file), "<i2") / 32768
        with torch.no_grad():
            scores = model(**processor(audio, sampling_rate=RATE, return_tensors="pt")).logits[0].log_softmax(-1)
        letters = "|".join(clip.transcript.split())
        frames = last_frames(scores.numpy(), [ids[letter] for letter in letters], processor.tokenizer.pad_token_id)
        finals = [frame for frame, following in zip(frames, letters[1:] + "|", strict=True) if following == "|"]
        ends[clip.file.name] = [(frame + 1) * ALIGNER_FRAME_SECONDS for frame in finals]
    return ends


def word_ends(clips: list[Recording], work: Path) -> list[float]:
    """For each word of the clips' transcripts, when it ends in their join."""
    kept = work / "word-ends.json"
    known = json.loads(kept.read_text()) if kept.exists() else {}
    if missing := [clip for clip in clips if clip.file.name not in known]:
        known |= align(missing)
        kept.write_text(json.dumps(known))
    starts = np.cumsum([0] + [len(samples(clip.file)) / 2 / RATE for clip in clips])
    return [float(start + end) for clip, start in zip(clips, starts, strict=False) for end in known[clip.file.name]]


def plain_words(text: str) -> list[str]:
    return "".join(letter for letter in text.lower().replace("-", " ") if letter.isalnum() or letter == " ").split()


def matches(expected: list[str], found: list[str]) -> list[tuple[int, int]]:
    blocks = SequenceMatcher(None, expected, found, autojunk=False).get_matching_blocks()
    return [(block.a + i, block.b + i) for block in blocks for i in range(block.size)]


def delays(updates: list[Any], transcript: str, ends: list[float]) -> tuple[list[float], list[float]]:
    """Of the words that were got right: until each first stood in its place, and until it was confirmed."""
    text = ""
    shown: dict[tuple[int, str], float] = {}
    confirmed: dict[tuple[int, str], float] = {}
    for update in updates:
        text += update["confirmed"]
        for times, visible in ((confirmed, text), (shown, text + update["pending"])):
            for place in enumerate(plain_words(visible)):
                times.setdefault(place, update["wall_time"])
    final = plain_words(text)
    right = [((place, final[place]), ends[index]) for index, place in matches(plain_words(transcript), final)]
    return [shown[word] - end for word, end in right], [confirmed[word] - end for word, end in right]
