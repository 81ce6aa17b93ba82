"""Measures the router at its defaults on everyday requests, by the method of docs/benchmarks.md."""

import argparse
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from routing_mix import Request, everyday_requests
from server import OPENER, serving

ROOT = Path(__file__).resolve().parents[2]
RESAMPLES = 2000
CLIENTS = 16

Row = dict[str, Any]
Numbers: TypeAlias = NDArray[Any]


def auroc(scores: Numbers, right: Numbers) -> float:
    wrong = np.sort(scores[~right])
    below = sum(int(np.searchsorted(wrong, scores[right], side).sum()) for side in ("left", "right"))
    return float(below / 2 / right.sum() / len(wrong))


def gains(scores: Numbers, right: Numbers, cloud_right: Numbers) -> Numbers:
    """The accuracy that hand-offs have gained, from none of them to all, the least confident first."""
    return np.cumsum((cloud_right.astype(float) - right)[np.argsort(scores, kind="stable")]) / len(scores)


def gain_over_random(*columns: Numbers) -> float:
    curve = gains(*columns)
    return float(curve.mean() - curve[-1] / 2)


def apgr(*columns: Numbers) -> float:
    curve = gains(*columns)
    return float(curve.mean() / curve[-1])


def show(name: str, statistic: Callable[..., float], *columns: Numbers) -> None:
    """With a 95% bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(columns[0]), size=(RESAMPLES, len(columns[0])))
    low, high = np.percentile([statistic(*(column[draw] for column in columns)) for draw in draws], [2.5, 97.5])
    print(f"  {name:36} {statistic(*columns):6.3f}  ({low:.3f} to {high:.3f})")


def serve(options: argparse.Namespace, model: Path, configuration: str) -> AbstractContextManager[str]:
    path = options.folder / f"{model.stem}.toml"
    path.write_text(
        f"runtime.home = 'home'\n[models.model]\nsource = '{model.resolve()}'\ndraft_model = ''\n{configuration}"
    )
    return serving([options.nopal, "serve", "--config", path])


class Acknowledger(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]}')

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def stand_in_cloud() -> Iterator[str]:
    """It only takes the hand-offs. The curve needs the real cloud's answer to every request, so those come apart."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Acknowledger) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def ask(url: str, request: Request, **more: object) -> Row:
    """Streams the answer, as a chat app would."""
    messages = [{"role": "user", "content": request.text}]
    body = {"model": "model", "messages": messages, "max_tokens": request.max_tokens, "temperature": 0, "stream": True}
    start, row = time.monotonic(), dict[str, Any](text="")
    with OPENER.open(url + "/v1/chat/completions", json.dumps(body | more).encode()) as response:
        for chunk in (json.loads(line[6:]) for line in response if line.startswith(b"data: {")):
            row |= chunk.get("nopal", {})
            if chunk["choices"] and (text := chunk["choices"][0]["delta"].get("content")):
                row = {"first_text_seconds": time.monotonic() - start} | row | {"text": row["text"] + text}
    return row


def ask_all(path: Path, url: str, requests: list[Request], **more: object) -> list[Row]:
    """Answers that are already in the folder are not made again."""
    if not path.exists():
        with ThreadPoolExecutor(CLIENTS) as pool:
            path.write_text(
                json.dumps(list(pool.map(lambda request: ask(url, request, seed=len(request.text), **more), requests)))
            )
    rows: list[Row] = json.loads(path.read_text())
    return rows


def report(requests: list[Request], local: list[Row], leaves: Numbers, cloud: list[Row] | None) -> None:
    def graded(rows: list[Row]) -> Numbers:
        return np.array([request.is_right(row["text"]) for request, row in zip(requests, rows, strict=True)])

    right, scores = graded(local), np.array([row["confidence"] for row in local])
    kinds = np.array([request.kind for request in requests])
    print(f"  {len(right)} requests, {right.mean():.1%} right")
    show("AUROC", auroc, scores, right)
    print(f"  Of the wrong answers {leaves[~right].mean():.1%} leave, and of the right ones {leaves[right].mean():.1%}")
    for kind in dict.fromkeys(kinds):
        own = kinds == kind
        print(f"    {kind:14} {own.sum():4} requests, {right[own].mean():4.0%} right, {leaves[own].mean():4.0%} leave")
    if cloud:
        cloud_right = graded(cloud)
        hybrid = np.where(leaves, cloud_right, right).mean()
        print(f"  The cloud is {cloud_right.mean():.1%} right, and hybrid mode {hybrid:.1%}; {leaves.mean():.1%} leave")
        show("Height above random hand-off", gain_over_random, scores, right, cloud_right)
        show("APGR", apgr, scores, right, cloud_right)


def time_streaming(options: argparse.Namespace, hybrid: str, kept: list[Request]) -> None:
    """One request at a time, each to a server in local mode and then to the hybrid one."""
    with serve(options, options.model, "") as plain:
        ask(plain, Request("", "Warm up"))
        pairs = [(ask(plain, request), ask(hybrid, request)) for request in kept]
    print(f"Of {len(pairs)} requests that stay, the median in hybrid mode against local mode:")
    for name, key in (("first text", "first_text_seconds"), ("decode speed", "decode_tps")):
        print(f"  {name:36} {np.median([b[key] / a[key] for a, b in pairs if a.get(key)]):6.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .cact file")
    parser.add_argument("folder", type=Path, help="for the answers and the fitted confidence")
    parser.add_argument("--data", type=Path, default=os.environ.get("NOPAL_DATA"), help="default: NOPAL_DATA")
    parser.add_argument("--cloud", type=Path, help="a larger .cact file, to serve as the cloud")
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--time", type=int, default=0, metavar="N", help="also time N requests that stay")
    parser.add_argument("--nopal", type=Path, default=ROOT / "build/bin/nopal")
    options = parser.parse_args()
    if options.data is None:
        sys.exit("name the evaluation data with --data or NOPAL_DATA")
    options.folder.mkdir(parents=True, exist_ok=True)
    requests = everyday_requests(options.data)

    cloud = None
    if options.cloud:
        with serve(options, options.cloud, "") as url:
            # Where every answer is right, there is no need to wait for its end.
            asked = [request if request.answers else replace(request, max_tokens=1) for request in requests]
            no_thinking = {"enable_thinking": False}
            cloud = ask_all(options.folder / f"{options.cloud.stem}.json", url, asked, chat_template_kwargs=no_thinking)
    with (
        stand_in_cloud() as endpoint,
        serve(options, options.model, f"[router]\nmode = 'hybrid'\ncloud.base_url = '{endpoint}'") as url,
    ):
        start = time.monotonic()
        ask(url, Request("", "Warm up"))
        print(f"{options.model.stem}: the first request took {time.monotonic() - start:.0f} s")
        name = f"{options.model.stem}-{options.temperature:g}"
        routed = ask_all(options.folder / f"{name}-routed.json", url, requests, temperature=options.temperature)
        leaves = np.array([row["cloud_handoff"] for row in routed])
        # What the device would have said is needed for those that left, too.
        gone = [request for request, left in zip(requests, leaves, strict=True) if left]
        whole = iter(
            ask_all(
                options.folder / f"{name}-local.json",
                url,
                gone,
                temperature=options.temperature,
                router={"mode": "local"},
            )
        )
        report(
            requests,
            [row | {"text": next(whole)["text"]} if row["cloud_handoff"] else row for row in routed],
            leaves,
            cloud,
        )
        if options.time:
            kept = [request for request, left in zip(requests, leaves, strict=True) if not left]
            time_streaming(options, url, kept[:: max(1, len(kept) // options.time)])


if __name__ == "__main__":
    main()
