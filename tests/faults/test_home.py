"""NOPAL_HOME is missing, cannot be written, or holds something damaged."""

import ctypes
import os
import shutil
import subprocess

import pytest

NEEDS_A_HOME = {"download", "convert and keep", "index"}


def obey_permissions():
    """Root would write anywhere."""
    drop_from_bounding_set, override_permissions = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_from_bounding_set, ctypes.c_ulong(override_permissions))


@pytest.fixture
def freeze(nopal):
    def make_read_only():
        nopal.home.mkdir(exist_ok=True)
        subprocess.run(["chmod", "-R", "a-w", nopal.home], check=True)
        if (
            subprocess.run(["touch", nopal.home / "x"], preexec_fn=obey_permissions, capture_output=True).returncode
            == 0
        ):
            pytest.skip("this user can write anywhere")

    yield make_read_only
    subprocess.run(["chmod", "-R", "u+w", nopal.home], check=True)


def test_only_what_must_be_kept_needs_a_home(nopal, jobs, every_job, freeze):
    job = jobs[every_job]
    expected = job.finish()
    job.forget()
    freeze()
    for home in (nopal.home, nopal.home / "missing", nopal.write("a file", ""), ""):
        nopal.environment["NOPAL_HOME"] = str(home)
        result, error = job.attempt(preexec_fn=obey_permissions)
        assert "NOPAL_HOME" in error if every_job in NEEDS_A_HOME else result == expected


@pytest.mark.parametrize("name", ["download", "convert and keep"])
def test_models_are_used_from_a_read_only_home(jobs, name, freeze, hub):
    expected = jobs[name].finish()
    hub.seen.clear()
    freeze()
    assert jobs[name].finish(preexec_fn=obey_permissions) == expected
    assert hub.seen == []


def test_a_check_that_cannot_be_remembered_is_warned_of(nopal, tiny):
    def warnings():
        nopal.run("run", tiny, "-p", "Hi", "--max-tokens", 1)
        return nopal.stderr.count("every start checks all of")

    nopal.home.mkdir()
    blocker = nopal.write("home/verified", "")
    assert warnings() == 1
    blocker.unlink()
    assert warnings() == 0


def test_any_home_is_made_whatever_its_name(nopal, jobs, every_job):
    expected = jobs[every_job].finish()
    nopal.environment["NOPAL_HOME"] = "not yet/캐시 é #?%20"
    assert jobs[every_job].finish() == expected
    assert (nopal.folder / nopal.environment["NOPAL_HOME"] / "verified").is_dir()


@pytest.mark.parametrize("name", ["answer", "convert and keep", "index"])
def test_what_a_power_cut_tore_is_made_again(nopal, jobs, name):
    expected = jobs[name].finish()
    for file in nopal.home.rglob("*"):
        if file.is_file():
            os.truncate(file, file.stat().st_size // 2)
    assert jobs[name].finish() == expected
    assert len(nopal.json("list")["models"]) == (name == "convert and keep")


def test_a_damaged_model_of_the_users_own_is_never_deleted(nopal, jobs):
    jobs["convert and keep"].finish()
    [kept] = nopal.home.rglob("*.cact")
    own = shutil.copy(kept, nopal.folder / "own.cact")
    for file in (kept, own):
        os.truncate(file, 1000)
        assert "truncated" in nopal.error("inspect", file)
        assert file.exists()
