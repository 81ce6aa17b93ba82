"""Tests that only a sanitized run collects."""

import subprocess

import pytest

from tests.sanitizers.plugin import KIND, REPORTS

THREADED_PROGRAMS = "api_test|host_test|session_test"
PLANTED = {
    "address": {"overrun": "heap-buffer-overflow", "leak": "leaked", "overflow": "signed-integer-overflow"},
    "thread": {"race": "data race"},
}


def test_the_cpp_tests(build):
    """They run from here so that their children's reports count too."""
    selection = ["--tests-regex", THREADED_PROGRAMS] if KIND == "thread" else []
    subprocess.run(["ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error", *selection], check=True)


@pytest.mark.parametrize("file", ["bin/nopal", "lib/libnopal.so", "lib/nopal/backends/libnopal_reference.so"])
def test_the_build_is_sanitized(build, file):
    assert f"__{KIND[0]}san_init" in subprocess.check_output(["nm", "-D", build / file], text=True)


@pytest.mark.parametrize(("fault", "finding"), PLANTED[KIND].items())
def test_a_report_is_seen_though_nobody_looks_at_its_process(build, fault, finding):
    subprocess.run([build / "tests/bin/planted", fault], env={}, stderr=subprocess.DEVNULL)
    report = REPORTS.take()
    for path in REPORTS.folder.glob("report.planted.*"):
        path.unlink()
    assert finding in report
