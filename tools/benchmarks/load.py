"""Measures how a server shares its time and keeps to its memory budget, by the method of docs/benchmarks.md."""

import argparse
import json
import random
import statistics
import tempfile
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from server import OPENER, serving

ROOT = Path(__file__).resolve().parents[2]
CLIENTS = 12


def chat(url: str, text: str, rag: bool = False, max_tokens: int = 16) -> Any:
    body = {"model": "chat", "messages": [{"role": "user", "content": text}], "max_tokens": max_tokens, "rag": rag}
    with OPENER.open(url + "/v1/chat/completions", json.dumps(body | {"temperature": 0}).encode()) as response:
        return json.load(response)


def say(url: str, text: str, rag: bool = False) -> str:
    return str(chat(url, text, rag)["choices"][0]["message"]["content"])


def transcribe(url: str, clip: Path) -> str:
    head = b'--part\r\nContent-Disposition: form-data; name="file"; filename="clip.flac"\r\n\r\n'
    body, headers = (
        head + clip.read_bytes() + b"\r\n--part--\r\n",
        {"Content-Type": "multipart/form-data; boundary=part"},
    )
    with OPENER.open(urllib.request.Request(url + "/v1/audio/transcriptions", body, headers)) as response:
        return str(json.load(response)["text"])


def seconds_of(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def measure_fairness(url: str, text: str, documents: Path) -> None:
    def short(rag: bool = False) -> float:
        return seconds_of(lambda: chat(url, f"{random.randrange(1000)}. Write a long story about a lighthouse.", rag))

    def long(offset: int) -> float:
        start = time.monotonic()
        tokens = chat(url, text[offset : offset + 16500], max_tokens=1)["nopal"]["prefill_tokens"]
        return (time.monotonic() - start) / int(tokens) * 4000

    short(rag=True)
    alone, with_documents = (statistics.median(short(rag) for _ in range(7)) for rag in (False, True))
    long_alone, beside, longs = long(0), [], []
    with ThreadPoolExecutor(1) as pool:
        for offset in (20000, 40000):
            reading = pool.submit(long, offset)
            for _ in range(3):
                time.sleep(long_alone / 4)
                beside.append(short())
            longs.append(reading.result())
    print(f"A short chat takes {alone:.3f} s alone")
    print(f"  beside a long prompt, {statistics.median(beside) / alone:.2f} times that")
    print(f"  at most {max(beside) / alone:.2f}")
    print(f"4,000 tokens take {long_alone:.2f} s alone")
    print(f"  beside three short chats, {max(longs) / long_alone:.2f} times that")
    (documents / "large.txt").write_text(text[:400_000])
    first = short(rag=True)
    during = [short(rag=True) for _ in range(7)]
    is_behind = bool(chat(url, "Hello", rag=True)["nopal"]["warnings"])
    print(f"A short chat with documents takes {with_documents:.3f} s")
    print(f"  the first after 400 kB are added, {first / with_documents:.2f} times that")
    print(f"  while they are indexed, {statistics.median(during) / with_documents:.2f}")
    assert is_behind, "the indexing ended too soon to be measured"


def measure_memory(url: str, options: argparse.Namespace, text: str) -> None:
    rng = random.Random(0)
    paragraphs = [json.loads(line) for line in (options.data / "squad/paragraphs.jsonl").read_text().splitlines()[:6]]
    jobs = [partial(say, url, text[start : start + rng.choice([200, 1000, 4000])]) for start in range(0, 60000, 5000)]
    jobs += [partial(say, url, paragraph["questions"][0]["question"], True) for paragraph in paragraphs]
    jobs += [partial(transcribe, url, clip) for clip in sorted(options.data.glob("librispeech-clean/*.flac"))[:4]]
    expected = [job() for job in jobs]
    end = time.monotonic() + options.seconds

    def client(seed: int) -> Counter[str]:
        own, outcomes = random.Random(seed), Counter[str]()
        while time.monotonic() < end:
            index = own.randrange(len(jobs))
            try:
                outcomes["right" if jobs[index]() == expected[index] else "wrong"] += 1
            except urllib.error.HTTPError as error:
                outcomes[str(error.code)] += 1
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        print(dict(sum(pool.map(client, range(CLIENTS)), Counter[str]())))
    peak = chat(url, "Hi")["nopal"]["ram_usage_mb"]
    print(f"The peak of resident memory is {peak} MB, or {peak / options.memory:.0%} of the budget")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fairness", "memory"])
    for name in ("chat", "speech", "embedder"):
        parser.add_argument(name, type=Path, help="a .cact file")
    parser.add_argument("--data", type=Path, required=True, help="the evaluation data")
    parser.add_argument("--memory", type=int, default=200, metavar="MB")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--nopal", type=Path, default=ROOT / "build/bin/nopal")
    options = parser.parse_args()
    text = (options.data / "wikitext2/test.txt").read_text()
    with tempfile.TemporaryDirectory() as folder:
        documents = Path(folder, "documents")
        documents.mkdir()
        for number, line in enumerate((options.data / "squad/paragraphs.jsonl").read_text().splitlines()[:20]):
            (documents / f"{number}.txt").write_text(json.loads(line)["text"])
        command = [options.nopal, "serve", f"chat={options.chat}", options.speech, "--home", Path(folder, "home")]
        command += ["--rag", documents, "--rag-model", options.embedder]
        with serving(command + (["--memory", options.memory] if options.what == "memory" else [])) as url:
            if options.what == "memory":
                measure_memory(url, options, text)
            else:
                measure_fairness(url, text, documents)


if __name__ == "__main__":
    main()
