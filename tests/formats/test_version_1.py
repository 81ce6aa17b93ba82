"""What version 1 stored opens for good, and gives what it gave then.

Never change or remake anything in `v1/`: a failure here means that people's files have stopped working. A new version
of a format gets a new folder. The models have random weights, and their results were recorded on the reference backend.
"""

import gzip
import json
import shutil
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

RESULTS = json.loads((Path(__file__).parent / "v1/results.json").read_text(encoding="utf-8"))


def assert_close(found, recorded):
    """Only close, since each set of kernels rounds activations in its own way."""
    if isinstance(recorded, dict):
        assert {token: found.get(token) for token in recorded} == pytest.approx(recorded, abs=0.12)
    else:
        assert np.linalg.norm(np.subtract(found, recorded)) < 0.08 * np.linalg.norm(recorded)


@pytest.mark.parametrize("name", RESULTS["models"])
def test_a_model(observer, nopal, stored, name):
    model, recorded = stored / name, RESULTS["models"][name]
    assert "is intact" in nopal.run("verify", model)
    assert observer.facts(model) == recorded["facts"]
    assert_close(getattr(observer, recorded["use"])(model), recorded["outputs"])


def test_the_models_have_every_type_of_weight(stored):
    assert {path.name for path in stored.glob("*.cact")} == set(RESULTS["models"])
    types = {name for model in RESULTS["models"].values() for name in model["facts"]["types"]}
    assert types == {"f32", "f16", *(f"cq{bits}" for bits in (1, 2, 3, 4, 5, 6, 8))}


@pytest.mark.parametrize("name", RESULTS["sessions"])
def test_a_saved_session(observer, api, stored, name):
    recorded = RESULTS["sessions"][name]
    session = api.session(stored / recorded["model"])
    api.call("session_restore", session, bytes(stored / name))
    completion = api.complete(session, prompt=recorded["saved"] + "!", max_tokens=1, logprobs=20)
    assert completion["cached_tokens"] == recorded["cached_tokens"] > 20
    assert_close(observer.likeliest(completion), recorded["outputs"])


def test_an_index(observer, api, stored, tmp_path):
    def search(signals):
        chunks = api.result("index_query", index, {"query": recorded["query"], "signals": signals, "top": 9})["chunks"]
        return {(chunk["source"], chunk["heading"], chunk["content"]): chunk["score"] for chunk in chunks}

    recorded = RESULTS["index"]
    (tmp_path / "index").write_bytes(gzip.decompress((stored / "index.sqlite.gz").read_bytes()))
    index = api.make("index_open", api.model(stored / recorded["model"]), {"file": str(tmp_path / "index")})
    assert api.result("index_add", index, {"documents": []})["embedded_chunks"] == 0
    for signals in ("vectors", "words"):
        scores = {tuple(chunk): score for *chunk, score in recorded[signals]}
        assert search(signals) == pytest.approx(scores, abs=0.005)
    assert api.warnings() == []

    # Forgetting a chunk needs the very terms that it was indexed by.
    api.result("index_delete", index, {"sources": [source for source, *_ in recorded["words"]]})
    with closing(sqlite3.connect(tmp_path / "index")) as database:
        database.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, instance)")
        assert database.execute("SELECT term FROM terms WHERE doc NOT IN (SELECT id FROM chunks)").fetchall() == []


def test_a_calibration(observer, nopal, stored):
    recorded = RESULTS["calibration"]
    shutil.copytree(stored / "home", nopal.home, dirs_exist_ok=True)
    model = stored / recorded["model"]
    for question, confidence in recorded["confidences"].items():
        answer = nopal.json("run", model, "-p", question, "--max-tokens", 1, *observer.flags)
        assert (answer["confidence_calibrated"], answer["confidence_threshold"]) == (True, recorded["threshold"])
        assert answer["confidence"] == pytest.approx(confidence, abs=0.05)
    report = nopal.json("calibrate", model, "--max-handoff", 0.5)
    assert {key: report[key] for key in recorded["report"]} == pytest.approx(recorded["report"])


def test_a_conversion_that_was_kept(nopal, stored):
    shutil.copytree(stored / "home", nopal.home)
    [slot] = (nopal.home / "models").iterdir()
    kept = shutil.copy(stored / "llama.cact", slot / "model.cact")
    assert [(model["name"], model["state"]) for model in nopal.json("list")["models"]] == [("owner/repo", "ready")]
    assert nopal.json("inspect", "owner/repo")["path"] == str(kept)


def test_a_count_of_hand_offs(nopal, stored, cloud):
    def ask(spent_today):
        for file in nopal.home.glob("router/*.budget"):
            file.write_bytes(struct.pack("<3q", 1, int(time.time() // 86400), spent_today))
        return nopal.json("run", stored / "llama.cact", "-p", "Hi", "--max-tokens", 1, "--config", "nopal.toml")

    policy = "[router]\nmode = 'hybrid'\nthreshold = 1\nhandoffs_per_day = 7\n"
    nopal.write("nopal.toml", f"{policy}[router.cloud]\nbase_url = '{cloud.url}'\nmodel = 'large'\n")
    assert [ask(spent)["cloud_handoff"] for spent in (0, 7, 6)] == [True, False, True]


def test_a_configuration_with_every_key(nopal, stored):
    assert nopal.json("backends", "--config", stored / "nopal.toml")["threads"] == 3
