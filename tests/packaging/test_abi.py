"""The libraries against their recorded ABI."""

import re
import shutil
import subprocess

import pytest

from tests.packaging.abi import INCLUDE, LIBRARIES, build_stand_in, record_of

STATUSES = (
    "OK INVALID_ARGUMENT NOT_FOUND BAD_FILE UNSUPPORTED TOO_LONG IO_FAILED NETWORK_FAILED BACKEND_FAILED OUT_OF_MEMORY "
    "CANCELLED BUSY INTERNAL_ERROR"
)


@pytest.fixture
def changes(tool):
    def compare(library, file):
        command = [tool("abidiff"), "--no-architecture", record_of(library), file]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.returncode and result.stdout + result.stderr

    return compare


def exports(file):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", file], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


@pytest.mark.unsanitized("its debugging information has no types, which abidiff takes for a change")
@pytest.mark.parametrize("library", LIBRARIES)
def test_it_is_the_recorded_one(library, changes, build, tmp_path):
    stand_in, real = build_stand_in(library, tmp_path), build / f"lib/lib{library}.so.0"
    assert exports(real) == exports(stand_in)
    for file in (stand_in, real):
        report = changes(library, file)
        assert not report, f"{report}\nIf functions were only added, run: python3 tests/packaging/abi.py"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("typedef int32_t nopal_status", "typedef int64_t nopal_status"),
        ("const char* text, size_t size);", "const char* text, int size);"),
        ("nopal_session_cancel(nopal_session* session)", "nopal_session_cancel(nopal_session* session, int how)"),
    ],
)
def test_a_changed_signature_is_noticed(changes, tmp_path, old, new):
    include = shutil.copytree(INCLUDE, tmp_path / "include")
    header = include / "nopal/nopal.h"
    header.write_text(header.read_text().replace(old, new))
    assert changes("nopal", build_stand_in("nopal", tmp_path, include))


def test_the_statuses_keep_their_numbers():
    """They are in no signature, so abidiff does not see them."""
    found = re.findall(r"NOPAL_(\w+) = (\d+)", (INCLUDE / "nopal/nopal.h").read_text())
    assert {(name, str(number)) for number, name in enumerate(STATUSES.split())} <= set(found)
