"""Too little memory is an error that says so, and leaves no mark."""

import pytest

pytestmark = pytest.mark.unsanitized("caps memory")


@pytest.mark.parametrize("limit", ["AS", "DATA"])
def test_at_any_cap_a_job_succeeds_or_says_why_not(nopal, jobs, every_job, limit):
    def can_start(cap):
        process = nopal.start("--version", limits={limit: cap})
        process.communicate()
        return process.returncode == 0

    job = jobs[every_job]
    expected = [job.finish()]
    job.forget()
    if every_job == "convert and keep":
        # A cap may leave room only for the reference backend, which rounds differently while it calibrates.
        nopal.run(*job.command, "--config", nopal.write("slow.toml", '[placement]\ndeny = ["x86", "neon"]'))
        expected.append(job.finish())
        job.forget()
    cap = 1 << 18
    while not can_start(cap):
        cap += cap // 4
    errors, step = [], 1 << 16
    while (outcome := job.attempt(limits={limit: cap}))[1]:
        errors.append(outcome[1])
        cap, step = cap + step, step + step // 2
    assert [error for error in errors if "memory" not in error] == []
    assert job.finish() in expected
    assert "reference" in [backend["name"] for backend in nopal.json("backends")["backends"] if backend["available"]]
    assert nopal.stderr == ""


def test_a_huge_context_runs_in_little_address_space(nopal, make_tiny_llama, to_cact):
    command = ["run", to_cact(make_tiny_llama(max_position_embeddings=1 << 22)), "-p", "Hi", "--max-tokens", 2]
    assert nopal.run(*command, "--threads", 1, limits={"AS": 500 << 20})
