"""Every set of kernels passes the one op suite, and each CPU gets the best set that it can run."""

import platform
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

REFERENCE = "lib/nopal/backends/libnopal_reference.so"
X86 = "lib/nopal/backends/libnopal_x86.so"
X86_EMULATED = "tests/lib/libnopal_x86_emulated.so"
NEON = "lib/nopal/backends/libnopal_neon.so"

# Slowest first, with the flags that Linux shows for what each needs.
AVX2 = {"avx2", "fma", "f16c"}
AVX512 = AVX2 | {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx512_vnni"}
X86_TIERS = {
    "avx2": AVX2,
    "avx-vnni": AVX2 | {"avx_vnni"},
    "avx512-vnni": AVX512,
    "amx": AVX512 | {"amx_tile", "amx_int8"},
}

# What the models need. The first cases hold only their shapes; the others also hold some that may be declined.
TAKEN_WHOLE = [
    *(f"{op}/{weights}" for op in ["embed", "matmul", "experts"] for weights in ["f16", "codebook", "grouped"]),
    *["rms_norm", "rope", "add", "pick", "activation", "layer_norm", "affine", "slice", "concat", "*_conv"],
    *(f"attention/*/{aspect}" for aspect in ["depths", "wanted-rows", "handover", "probabilities"]),
    *(f"attention/*/{aspect}" for aspect in ["non-causal", "long-steps"]),
    *["relative_attention", "causal_conv/history", "delta_rule", "repeat", "position_scale", "route", "expert_sum"],
    "clamp",
    *["span/*/plain", "span/*/tapped", "span/*/picked-early", "span/*/encoder", "rollback/*/plain"],
]
TAKEN_IN_PART = ["rotate", "store_kv", "attention/*/shapes", "cpu/independence", "cpu/overlapping-runs"]

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the x86 plugin is not built here")
under_qemu = pytest.mark.unsanitized("qemu has no room for the sanitizer's memory")


def cpu_has(tier):
    flags = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return X86_TIERS[tier] <= set(flags[1].split())


def assert_conforms(report, device):
    failures = [f"{r['case']}: {r['detail']}\n  {r['command']}" for r in report["results"] if r["outcome"] == "failed"]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    assert (report["device"], report["unavailable"]) == (device, None)
    for prefix in TAKEN_WHOLE + TAKEN_IN_PART:
        results = [result for result in report["results"] if fnmatch(result["case"], f"{prefix}*")]
        assert {result["outcome"] for result in results} == {"passed"}, prefix
        if prefix in TAKEN_WHOLE:
            assert {result["detail"] for result in results} == {""}, prefix


def test_reference_takes_everything(check, build):
    report = check(build, REFERENCE)
    assert_conforms(report, "plain C++")
    assert [r["case"] for r in report["results"] if "declined in" in r["detail"]] == []


@on_x86
@pytest.mark.parametrize("tier", X86_TIERS)
def test_x86_natively(check, build, tier):
    report = check(build, X86, "--option", f"kernels={tier}")
    if cpu_has(tier):
        assert_conforms(report, tier)
    else:
        assert "lacks" in report["unavailable"]
        pytest.skip(f"this CPU lacks {tier}")


@on_x86
def test_x86_picks_the_best_tier(check, build):
    best = next(filter(cpu_has, reversed(X86_TIERS)), "")
    assert check(build, X86, "--case", "open")["device"] == best


@on_x86
@pytest.mark.parametrize("tier", X86_TIERS)
def test_x86_over_stand_in_instructions(check, build, tier):
    if not cpu_has("avx2"):
        pytest.skip("the stand-ins need AVX2")
    assert_conforms(check(build, X86_EMULATED, "--option", f"kernels={tier}"), tier)


@on_x86
@under_qemu
def test_haswell_gets_avx2(check, build, tool):
    assert_conforms(check(build, X86, emulator=[tool("qemu-x86_64"), "-cpu", "Haswell"]), "avx2")


@on_x86
@under_qemu
def test_nehalem_gets_only_the_reference(check, build, tool):
    nehalem = [tool("qemu-x86_64"), "-cpu", "Nehalem"]
    assert "lacks AVX2" in check(build, X86, emulator=nehalem)["unavailable"]
    # The spans use every op.
    report = check(build, REFERENCE, "--case", "span/", emulator=nehalem)
    assert (report["failed"], report["declined"]) == (0, 0)
    assert report["passed"] > 10


@on_x86
@under_qemu
@pytest.mark.extended
def test_reference_on_nehalem(check, build, tool):
    assert_conforms(check(build, REFERENCE, emulator=[tool("qemu-x86_64"), "-cpu", "Nehalem"]), "plain C++")


def arm(tool, cpu):
    return [tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu]


# The emulator's own pointer authentication is much quicker than the architecture's.
@pytest.mark.parametrize(
    ("cpu", "tier"), [("cortex-a53", "neon"), ("cortex-a76", "neon-dot"), ("max,pauth-impdef=on", "neon-i8mm")]
)
@under_qemu
def test_neon(check, arm_build, tool, cpu, tier):
    assert_conforms(check(arm_build, NEON, emulator=arm(tool, cpu)), tier)


@pytest.mark.parametrize(("cpu", "tier"), [("cortex-a53", "neon-dot"), ("cortex-a76", "neon-i8mm")])
@under_qemu
def test_neon_refuses_a_tier_that_the_cpu_lacks(check, arm_build, tool, cpu, tier):
    assert "lacks" in check(arm_build, NEON, "--option", f"kernels={tier}", emulator=arm(tool, cpu))["unavailable"]
