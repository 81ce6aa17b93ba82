"""Recordings of several speakers, and the share of a transcript's words that went to the right one."""

import json
import random
from collections import Counter
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from speech_data import RATE, Recording, samples, write_wav

MOST_TURNS_EACH = 4


@dataclass(frozen=True)
class Conversation:
    file: Path
    turns: tuple[tuple[str, float, float], ...]  # each one's speaker, start and end

    @property
    def speakers(self) -> set[str]:
        return {speaker for speaker, _, _ in self.turns}

    def right_words(self, result: Any) -> tuple[int, int]:
        """Under the best one-to-one naming of the speakers; and all words. In an overlap, either speaker is right."""
        words = [word for segment in result["segments"] for word in segment["words"]]
        votes = Counter(
            (word["speaker"], speaker)
            for word in words
            for speaker in {name for name, start, end in self.turns if start <= (word["start"] + word["end"]) / 2 < end}
        )
        numbers = range(1, max(count_speakers(result), len(self.speakers)) + 1)
        namings = (zip(order, self.speakers, strict=True) for order in permutations(numbers, len(self.speakers)))
        return max(sum(votes[pair] for pair in naming) for naming in namings), len(words)


def count_speakers(result: Any) -> int:
    return len({segment["speaker"] for segment in result["segments"]})


def read_meeting(file: Path) -> Conversation:
    turns = map(json.loads, file.with_suffix(".turns.jsonl").read_text().splitlines())
    return Conversation(file, tuple((turn["speaker"], turn["start"], turn["end"]) for turn in turns))


def random_conversation(clips: list[Recording], seed: int, work: Path) -> Conversation:
    """Two to four readers take turns, with no pause added. The clustering was tuned on the readers that it skips."""
    by_reader: dict[str, list[Recording]] = {}
    for clip in clips:
        by_reader.setdefault(clip.file.name.partition("-")[0], []).append(clip)
    generator = random.Random(seed)
    readers = generator.sample(list(by_reader)[1::2], 2 + seed % 3)
    spoken = [(reader, clip) for reader in readers for clip in by_reader[reader][:MOST_TURNS_EACH]]
    generator.shuffle(spoken)
    turns, start = [], 0.0
    for reader, clip in spoken:
        end = start + len(samples(clip.file)) / 2 / RATE
        turns.append((reader, start, end))
        start = end
    file = work / f"conversation-{seed}.wav"
    write_wav(file, [samples(clip.file) for _, clip in spoken])
    return Conversation(file, tuple(turns))
