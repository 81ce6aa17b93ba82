"""The check must fail each faulty plugin, and say what is wrong with it."""

import json
import re
import signal
import subprocess

import pytest

# The fault, a case that must find it, and the finding.
FAULTS = [
    ("wrong-numbers", "matmul/f16", r"relative error of 0\.01, above 0\.005; the worst value"),
    ("nan", "add", r"NaN, infinite or not written at row 0"),
    ("overrun", "add", r"crashed .* in run: went past the end of output .*byte 4 of 4.*\[width 1\]"),
    ("underrun", "add", r"crashed .* in run: went before the start of input x0"),
    ("writes-input", "add", r"in run: wrote to read-only input x0"),
    ("small-scratch", "add", r"in run: went past the end of scratch"),
    ("crash-in-open", "open", r"crashed \(Segmentation fault\) in open"),
    ("crash-in-run", "add", r"crashed \(Aborted\) in run"),
    ("exit", "add", r"exited with status 0 in run"),
    ("prints", "add", r"printed to standard output: running"),
    ("silent-failure", "open", r"gave no message"),
    ("unordered-buckets", "open", r"token buckets are not positive and ascending"),
    ("negative-cost", "add", r"a cost of -1 seconds"),
    ("failed-compile", "add", r"compile failed: the graph is too large"),
    ("lost-device", "add", r"run lost its device: the driver restarted"),
    ("corrupts-state", "store_kv", r"changed state that an earlier step left"),
    ("corrupts-state", "attention/f16/depths", r"changed state that an earlier step left"),
    ("corrupts-state", "attention/f16/read-only", r"wrote to read-only state page 0"),
    ("cannot-rewind", "rollback", r"went back"),
    ("depends-on-batch", "cpu/independence/f16/plain", r"not the same bit for bit.*on 1 threads"),
    ("depends-on-threads", "cpu/independence/f16/plain", r"not the same bit for bit.*on 2 threads"),
    ("not-reentrant", "cpu/overlapping-runs/f16", r"busy"),
    ("exact-struct-sizes", "versions/larger-structs", r"other size"),
    ("any-extension", "versions/unknown-extension", r"did not return NULL"),
    ("ignores-options", "unknown-option", r"accepted an unknown option"),
    *[
        ("accepts-anything", f"versions/unknown-{novelty}", f"accepted an unknown {novelty}")
        for novelty in ["op", "revision", "tensor-type", "tensor-rows", "weight-type", "state-kind", "state-type"]
    ],
    ("accepts-anything", "versions/unknown-function", "accepted an unknown function"),
]
HEAP_FAULTS = [
    ("leak", "leaks", r"leaked 8 blocks of memory and 0 file"),
    ("descriptor-leak", "leaks", r"leaked 0 blocks of memory and 8 file"),
    ("allocates", "cpu/no-allocation", r"run allocated memory 5 times"),
]
counts_the_heap = pytest.mark.unsanitized("the check cannot count a sanitizer's allocations")


@pytest.fixture
def check(build):
    def run(plugin, *arguments):
        command = [build / "lib/nopal/nopal-check-plugin", build / f"tests/lib/conformance/libcheck_{plugin}.so"]
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    return run


def failures(process):
    report = json.loads(process.stdout)
    failed = [result for result in report["results"] if result["outcome"] == "failed"]
    assert report["failed"] == len(failed)
    assert process.returncode == (1 if failed else 0)
    return failed


@pytest.mark.parametrize(
    ("fault", "case", "finding"),
    [
        pytest.param(*row, id=":".join(row[:2]), marks=[counts_the_heap] if row in HEAP_FAULTS else [])
        for row in FAULTS + HEAP_FAULTS
    ],
)
def test_a_fault_is_found(check, fault, case, finding):
    failed = failures(check("faulty", "--option", f"fault={fault}", "--case", case, "--json"))
    assert failed
    for result in failed:
        assert case in result["case"]
        assert re.search(finding, result["detail"])


@pytest.mark.parametrize(
    ("plugin", "finding"),
    [
        ("crash_in_load", "crashed (Segmentation fault) in load"),
        ("no_entry_point", "does not export nopal_plugin_entry"),
        ("other_major", "has ABI major version 2, not 1"),
        ("missing", "cannot be loaded"),
    ],
)
def test_a_plugin_that_does_not_load_fails_once(check, plugin, finding):
    [result] = failures(check(plugin, "--json"))
    assert result["case"] == "load"
    assert finding in result["detail"]


def test_a_hang_ends_the_check(check):
    process = check("faulty", "--option", "fault=hang", "--timeout", "2", "--json")
    [result] = failures(process)
    assert "hung for 2 s in run" in result["detail"]
    assert json.loads(process.stdout)["not_run"] > 100


def test_only_strict_asks_for_more_than_the_header(check):
    arguments = ["--option", "fault=imprecise", "--case", "add", "--json"]
    assert not failures(check("faulty", *arguments))
    assert "above 0.0001" in failures(check("faulty", *arguments, "--strict"))[0]["detail"]


def test_the_command_reproduces_the_finding(check):
    [result] = failures(check("faulty", "--option", "fault=imprecise", "--case", "rms_norm", "--strict", "--json"))
    again = subprocess.run(result["command"], shell=True, capture_output=True, text=True, cwd="/")
    assert again.returncode == 1
    assert result["detail"] in again.stdout
    assert result["command"] in again.stdout


def test_in_process_a_crash_is_the_checks_own(check):
    assert check("faulty", "--option", "fault=overrun", "--case", "add", "--in-process").returncode == -signal.SIGSEGV


def test_a_device_with_buckets_is_asked_only_what_it_takes(check):
    process = check("faulty", "--option", "fault=buckets", "--strict", "--json")
    assert not failures(process)
    results = {result["case"]: result for result in json.loads(process.stdout)["results"]}
    assert "beyond the largest context bucket" in results["attention/f16/depths"]["detail"]
    assert results["attention/f16/wanted-rows"]["outcome"] == "passed"
    assert results["cpu/independence/f16/plain"]["outcome"] == "declined"


def test_missing_hardware_is_not_a_failure(check):
    process = check("faulty", "--option", "fault=no-hardware", "--json")
    report = json.loads(process.stdout)
    assert (process.returncode, report["failed"]) == (3, 0)
    assert report["unavailable"] == 'no "NPU" here \ufffd é'


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--case", "no-such-case"], "no case has"),
        (["--option", "fault"], "KEY=VALUE"),
        (["--timeout", "soon"], "whole number"),
        (["--case"], "needs a value"),
        (["--verbose"], "unexpected argument"),
        (["--reference", "absent.so"], "name a working one with --reference"),
    ],
)
def test_wrong_usage_is_one_line(check, arguments, complaint):
    process = check("faulty", *arguments)
    assert (process.returncode, process.stdout) == (2, "")
    [line] = process.stderr.splitlines()
    assert complaint in line
