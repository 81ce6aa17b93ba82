"""A model's file is replaced while it is open."""

import shutil

import pytest

REQUEST = {"prompt": "Hi", "max_tokens": 8}


@pytest.fixture(scope="module")
def other(make_tiny_llama, to_cact):
    return to_cact(make_tiny_llama(says=b"01", max_position_embeddings=1 << 20))


@pytest.fixture
def model(tiny, tmp_path):
    return shutil.copy(tiny, tmp_path / "model.cact")


def test_renaming_over_deleting_or_touching_it_changes_nothing(api, model, other, tmp_path):
    session = api.session(model)
    expected = api.complete(session, **REQUEST)["response"]
    for change in (model.touch, lambda: shutil.copy(other, tmp_path / "new").rename(model), model.unlink):
        change()
        assert api.complete(session, **REQUEST)["response"] == expected


@pytest.mark.parametrize("contents", ["nothing", "half", "another model"])
def test_after_it_is_overwritten_calls_fail(api, model, tiny, other, contents):
    opened = api.model(model)
    session = api.make("session_create", opened, None)
    expected = api.complete(session, **REQUEST)["response"]
    whole = tiny.read_bytes()
    model.write_bytes({"nothing": b"", "half": whole[: len(whole) // 2], "another model": other.read_bytes()}[contents])
    for call in [
        lambda: api.complete(session, **REQUEST),
        lambda: api.call("session_restore", session, bytes(model)),
        lambda: api.make("session_create", opened, None),
        lambda: api.result("inspect", opened, None),
        lambda: api.result("tokenize", opened, {"text": "Hi"}),
        lambda: api.result("score", opened, {"ids": [1, 2]}, None, None),
    ]:
        with pytest.raises(RuntimeError, match="BAD_FILE.*model.cact was overwritten while in use"):
            call()
    model.write_bytes(whole)
    assert api.complete(session, **REQUEST)["response"] == expected


def test_the_command_says_so_if_it_shrinks_in_the_middle_of_an_answer(nopal, other):
    model = shutil.copy(other, nopal.folder / "model.cact")
    process = nopal.start("run", model, "-p", "Hi")
    assert process.stdout.read(1)
    model.write_bytes(b"")
    errors = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, errors.count("\n")) == (1, 1)
    assert "rename the new file over it" in errors
