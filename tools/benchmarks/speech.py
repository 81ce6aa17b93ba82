"""Measures transcription on the same model and threads as a peer: faster-whisper, or transcribe.cpp for Parakeet."""

import argparse
import json
import os
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from compare import ROOT, processor
from hub_files import download
from measure import Command, Nopal, finish, json_of, milliseconds, peak_memory, start
from peer import call
from speaker_model import install_speaker_model
from speech_data import Recording, error_rate, joined, read_set, repeated, words_of
from speech_delays import delays, word_ends
from speech_joins import FATES, random_join
from speech_peer import FasterWhisper, SpeechPeer, TranscribeCpp
from speech_speakers import Conversation, count_speakers, random_conversation, read_meeting

# So many words twice in a row are a loop; the readers of these chapters never do that.
REPEATED_RUN = 4


def report(label: str, ours: str, others: str = "") -> None:
    print(f"| {label} | {ours} | {others} |", flush=True)


def repeated_runs(text: str) -> int:
    words = words_of(text)
    places = {
        at
        for length in range(1, 30)
        for at in range(len(words) - length - REPEATED_RUN)
        if words[at : at + max(length, REPEATED_RUN)] == words[at + length : at + length + max(length, REPEATED_RUN)]
    }
    return sum(at - 1 not in places for at in places)


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.work, self.name = arguments, arguments.work, Path(arguments.model).name

    def clips(self, name: str) -> list[Recording]:
        return read_set(self.arguments.data / name)[: self.arguments.clips]

    @cached_property
    def chapters(self) -> Recording:
        return joined(self.clips("librispeech-chapters"), self.work)

    @cached_property
    def source(self) -> Path:
        model = self.arguments.model
        return Path(model if Path(model).is_dir() else download(model))

    @cached_property
    def peer(self) -> SpeechPeer:
        is_whisper = json.loads((self.source / "config.json").read_text())["model_type"] == "whisper"
        return (FasterWhisper if is_whisper else TranscribeCpp)(
            self.work, self.source, self.name, self.arguments.threads
        )

    @cached_property
    def ours(self) -> Nopal:
        return Nopal(self.arguments.nopal, self.arguments.cact or self.converted("default"), self.arguments.threads)

    def converted(self, label: str, *options: object) -> Path:
        file: Path = self.work / f"{self.name}-{label}.cact"
        if not file.exists():
            call(self.arguments.nopal, "convert", self.source, "-o", file, *options)
        return file

    def command(self, recording: Recording, *options: object, ours: Nopal | None = None) -> Command:
        return (ours or self.ours).command("transcribe", recording.file, "--language", "en", *options)

    @cached_property
    def transcript(self) -> Any:
        return json_of(self.command(self.chapters))

    def speed(self) -> None:
        """Ours is the whole command; the peer's leaves out its start and its loading."""
        settings = self.arguments.settings or list(self.peer.settings)
        times: dict[str, list[float]] = {name: [] for name in ["Nopal", *settings]}
        for _ in range(self.arguments.rounds):
            times["Nopal"].append(milliseconds(self.command(self.chapters)) / 1000)
            for name in settings:
                command = self.peer.command(self.peer.settings[name], [self.chapters.file])
                times[name].append(json_of(command)["seconds"])
        medians = {name: statistics.median(values) for name, values in times.items()}
        own = medians.pop("Nopal")
        others = "; ".join(f"{seconds:.1f} {name}" for name, seconds in medians.items())
        report(f"Seconds for {self.chapters.seconds:.0f} s", f"{own:.1f}, {min(medians.values()) / own:.2f}x", others)

    def error_rates(self, label: str, transcribe: Callable[[list[Recording]], list[str]]) -> None:
        sets = [[self.chapters], self.clips("librispeech-clean"), self.clips("librispeech-other")]
        texts = [transcribe(recordings) for recordings in sets]
        each = ", ".join(f"{error_rate(*pair):.2f}" for pair in zip(sets, texts, strict=True))
        pooled = f"{error_rate(sum(sets, []), sum(texts, [])):.2f} ({each})"
        report(f"Word error rate of {label}, %: pooled (chapters, clean, other)", pooled)

    def accuracy(self) -> None:
        self.error_rates("Nopal", lambda clips: [json_of(self.command(clip))["text"] for clip in clips])
        self.error_rates(self.peer.name, lambda clips: self.peer.transcripts([clip.file for clip in clips]))

    def half(self) -> None:
        ours = replace(self.ours, model=self.converted("half", "--bits", 16))
        self.error_rates("half precision", lambda clips: [json_of(self.command(c, ours=ours))["text"] for c in clips])

    def memory(self) -> None:
        commands = [self.command(self.chapters), self.peer.command({}, [self.chapters.file])]
        report("Peak resident, MB", *(f"{peak_memory(command)[0]:.0f}" for command in commands))

    def long(self) -> None:
        recording = repeated(
            self.chapters, read_set(self.arguments.data / "non-speech"), self.arguments.hours * 3600, self.work
        )
        figures = []
        for audio, result in [(recording, json_of(self.command(recording))), (self.chapters, self.transcript)]:
            rate, runs = error_rate([audio], [result["text"]]), repeated_runs(result["text"])
            figures.append(f"{audio.seconds / 60:.0f} min: {result['ram_usage_mb']} MB, {rate:.2f}%, {runs}")
        recording.file.unlink()
        report("Long recording: peak resident, word error rate, repeated runs", *figures)

    def stream(self, recording: Recording, *options: object) -> list[Any]:
        step = [] if self.arguments.step is None else ["--step", self.arguments.step]
        return [
            json.loads(line)
            for line in finish(start(self.command(recording, "--stream", *step, *options))).splitlines()
        ]

    def invented(self) -> None:
        words: Counter[str] = Counter()
        for clip in self.clips("non-speech"):
            words["offline"] += len(json_of(self.ours.command("transcribe", clip.file))["text"].split())
            words["live"] += len("".join(update["confirmed"] for update in self.stream(clip)).split())
        report("Words invented on music and noise", f"{words['offline']} offline, {words['live']} live")

    def joins(self) -> None:
        clips = self.clips("librispeech-clean") + self.clips("librispeech-other")
        noises = read_set(self.arguments.data / "non-speech")
        joins = [random_join(clips, noises, seed, self.work) for seed in range(self.arguments.joins)]
        results = [json_of(self.ours.command("transcribe", join.file, "--word-timestamps")) for join in joins]
        fates = Counter(fate for join, result in zip(joins, results, strict=True) for fate in join.fates(result))
        report(f"Clips in {len(joins)} noisy joins", ", ".join(f"{fates[fate]} {fate}" for fate in FATES))
        rate = error_rate(joins, [result["text"] for result in results])
        theirs = error_rate(joins, self.peer.transcripts([join.file for join in joins]))
        report("Word error rate in the joins, %", f"{rate:.2f}", f"{theirs:.2f} {self.peer.name}")
        for join in joins:
            join.file.unlink()

    @cached_property
    def speaker_flags(self) -> list[object]:
        return ["--speaker-model", install_speaker_model(self.work / "speakers"), "--speakers"]

    def report_speakers(self, label: str, conversations: list[Conversation], *count: object) -> None:
        options = ["--language", "en", "--word-timestamps", *self.speaker_flags, *count]
        pairs = [(each, json_of(self.ours.command("transcribe", each.file, *options))) for each in conversations]
        found = Counter((count_speakers(result), len(each.speakers)) for each, result in pairs)
        right, words = map(sum, zip(*(each.right_words(result) for each, result in pairs), strict=True))
        counts = ", ".join(f"{ours} of {real} in {times}" for (ours, real), times in sorted(found.items()))
        report(f"{label}: words with the right speaker; speakers found", f"{right / words:.1%} of {words}; {counts}")

    def speakers(self) -> None:
        clips = read_set(self.arguments.data / "librispeech-clean")
        conversations = [random_conversation(clips, seed, self.work) for seed in range(self.arguments.conversations)]
        self.report_speakers("Readers in turns", conversations)
        for conversation in conversations:
            conversation.file.unlink()
        meeting = read_meeting(self.arguments.data / "speech-long/ami-ES2004a-excerpt.flac")
        self.report_speakers("AMI", [meeting])
        self.report_speakers("AMI, given their number", [meeting], len(meeting.speakers))

    def speaker_cost(self) -> None:
        commands = [self.command(self.chapters), self.command(self.chapters, *self.speaker_flags)]
        peaks = [peak_memory(command)[0] for command in commands]
        rounds = [[milliseconds(command) / 1000 for command in commands] for _ in range(self.arguments.rounds)]
        plain, labelled = map(statistics.median, zip(*rounds, strict=True))
        ours = f"{labelled:.1f}, {labelled / plain - 1:+.0%}; {peaks[1]:.0f}"
        report("With speakers: seconds; peak resident, MB", ours, f"{plain:.1f}; {peaks[0]:.0f} without")

    def live(self) -> None:
        ends = word_ends(self.clips("librispeech-chapters"), self.work)
        updates = self.stream(self.chapters, "--realtime")
        shown, confirmed = map(statistics.median, delays(updates, self.chapters.transcript, ends))
        report("Live: median delay to first appearance, to confirmation, s", f"{shown:.2f}, {confirmed:.2f}")
        report("Live: share of one core", f"{updates[-1]['cpu_share']:.0%}")
        texts = "".join(update["confirmed"] for update in updates), self.transcript["text"]
        live, offline = (error_rate([self.chapters], [text]) for text in texts)
        report("Live: word error rate, %", f"{live:.2f}", f"{offline:.2f} offline")


def parse_arguments() -> argparse.Namespace:
    rows = ["speed", "accuracy", "half", "memory", "long", "invented", "joins", "speakers", "speaker_cost", "live"]
    parser = argparse.ArgumentParser(prog="tools/bench speech", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--model", default="openai/whisper-base", help="a hub id or a folder")
    parser.add_argument("--cact", type=Path, help="instead of its default conversion")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="for the speed")
    settings = [*FasterWhisper.settings, *TranscribeCpp.settings]
    parser.add_argument("--settings", nargs="+", choices=settings, help="the peer's, for the speed; by default all")
    parser.add_argument("--clips", type=int, help="only the first so many of each set")
    parser.add_argument("--hours", type=float, default=3, help="of the long recording")
    parser.add_argument("--joins", type=int, default=200, help="how many noisy joins")
    parser.add_argument("--conversations", type=int, default=30, help="how many, of readers in turns")
    parser.add_argument("--step", type=float, help="of live captions")
    parser.add_argument("--data", type=Path, default=os.environ.get("NOPAL_DATA", ROOT.parent / "shared/data"))
    parser.add_argument("--nopal", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, required=True, help="where the peer, models and transcripts are kept")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments)
    print(f"{bench.name} on {processor()}, {arguments.threads} threads\n\n| | Measured | Against |\n|---|---|---|")
    for row in arguments.rows:
        getattr(bench, row)()


if __name__ == "__main__":
    main()
