"""What version 2 of each format added opens for good. As with `v1/`, never change or remake anything in `v2/`.

The file with key scales still says version 1, since an older reader does not misread it.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.formats.test_version_1 import RESULTS as FIRST_RESULTS
from tests.formats.test_version_1 import assert_close

STORED = Path(__file__).parent / "v2"
RESULTS = json.loads((STORED / "results.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RESULTS)
def test_a_model(observer, nopal, name):
    model, recorded = STORED / name, RESULTS[name]
    assert "is intact" in nopal.run("verify", model)
    assert observer.facts(model) == recorded["facts"]
    assert_close(getattr(observer, recorded["use"])(model), recorded["outputs"])


def test_an_index(api, tmp_path):
    (tmp_path / "index").write_bytes(gzip.decompress((STORED / "index.sqlite.gz").read_bytes()))
    model = api.model(STORED.parent / "v1" / FIRST_RESULTS["index"]["model"])
    index = api.make("index_open", model, {"file": str(tmp_path / "index")})
    chunks = api.result("index_query", index, {"query": "ferry", "since": "2026-12-31"})["chunks"]
    assert [(chunk["content"], chunk["location"]) for chunk in chunks] == [
        ("The ferry leaves at ten.", "at 0:01:05"),
        ("item: saw; place: shed", "row 2"),
    ]


def test_a_calibration_with_kinds(nopal):
    folder = shutil.copytree(STORED / "router", nopal.home / "router")
    configuration = nopal.write("nopal.toml", "router = {mode = 'hybrid', cloud.base_url = 'http://127.0.0.1:9/v1'}")
    model = STORED.parent / "v1/llama.cact"
    route = nopal.json("route", model, "--config", configuration, "-p", "314159265358979323846")["route"]
    assert (route["kind"], route["prompt_confidence"]) == ("arithmetic", pytest.approx(0.023084, abs=0.005))
    # A file that could not be read would have been fitted and written again.
    [file] = folder.iterdir()
    assert file.stat().st_mtime_ns == (STORED / "router" / file.name).stat().st_mtime_ns
