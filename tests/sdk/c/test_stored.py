"""Models from descriptors and memory, and saved sessions."""

import ctypes
from ctypes import c_size_t, c_uint64

import pytest

FIRST = {"prompt": "A long start. " * 12, "max_tokens": 10}


def answer(api, model):
    return api.complete(api.make("session_create", model, None), **FIRST)["response"]


def test_a_model_opens_from_inside_a_package_and_from_memory(api, tiny, tmp_path):
    expected, contents = answer(api, api.model(tiny)), tiny.read_bytes()
    (tmp_path / "package").write_bytes(bytes(100) + contents + b"more")
    with (tmp_path / "package").open() as package:
        model = api.make("model_open_descriptor", api.runtime, package.fileno(), c_uint64(100), None)
    assert answer(api, model) == expected

    memory = ctypes.create_string_buffer(contents)
    model = api.make("model_open_memory", api.runtime, memory, c_size_t(len(contents)), None)
    assert answer(api, model) == expected


def test_bad_descriptors_and_memory_are_refused(api, tiny):
    contents = bytearray(tiny.read_bytes())
    contents[len(contents) // 2] ^= 1
    damaged = ctypes.create_string_buffer(bytes(contents))
    for name, arguments, message in [
        ("descriptor", (-1, c_uint64(0)), "descriptor -1"),
        ("memory", (None, c_size_t(64)), "NULL"),
        ("memory", (damaged, c_size_t(len(contents))), "BAD_FILE.*damaged"),
        ("memory", (damaged, c_size_t(100)), "BAD_FILE"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            api.output(f"model_open_{name}", api.runtime, *arguments, None)


@pytest.fixture
def saved(api, tiny, tmp_path):
    session = api.session(tiny)
    following = {"prompt": FIRST["prompt"] + api.complete(session, **FIRST)["response"] + "And", "max_tokens": 20}
    api.call("session_save", session, bytes(tmp_path / "saved"))
    return tmp_path / "saved", following, api.complete(session, **following)


def test_a_restored_session_goes_on_where_it_was(api, tiny, saved):
    path, following, expected = saved
    session = api.session(tiny, context=400)
    api.complete(session, prompt="Something else", max_tokens=3)
    api.call("session_restore", session, bytes(path))
    result = api.complete(session, **following)
    assert result["response"] == expected["response"]
    assert result["cached_tokens"] == expected["cached_tokens"] > 170


def test_a_cache_in_another_layout_is_read_again(api, build, nopal, tiny_source, tmp_path):
    """A quantized model keeps int8 keys and values on a CPU, and halves on a device that takes no int8 cache."""
    nopal.run("convert", tiny_source, "-o", "small.cact", "--bits", 8, "--threads", 1, "--force")
    example = build.resolve() / "tests/lib/conformance/libcheck_accelerator.so"
    npu = {"backend": "accelerator", "plugin_libraries": [str(example)]}
    models, files = [], [tmp_path / "cpu", tmp_path / "npu"]
    for options, file in zip([{}, npu], files, strict=True):
        api.runtime = api.make("runtime_create", options | {"home": str(api.home), "threads": 1}, None, None)
        models.append(api.model(tmp_path / "small.cact"))
        session = api.make("session_create", models[-1], None)
        api.complete(session, **FIRST)
        api.call("session_save", session, bytes(file))
    assert files[0].stat().st_size < files[1].stat().st_size

    for model, file in zip(models, reversed(files), strict=True):
        session = api.make("session_create", model, None)
        api.call("session_restore", session, bytes(file))
        result = api.complete(session, **FIRST)
        assert result["prefill_tokens"] == 1 and result["response"] == answer(api, model)


def test_a_bad_saved_session_is_refused_and_the_cache_stays(api, tiny, make_tiny_llama, to_cact, saved):
    path, following, expected = saved
    with pytest.raises(RuntimeError, match="another model"):
        api.call("session_restore", api.session(to_cact(make_tiny_llama(says=b"ab"))), bytes(path))
    with pytest.raises(RuntimeError, match="TOO_LONG"):
        api.call("session_restore", api.session(tiny, context=100), bytes(path))

    session, whole = api.session(tiny), path.read_bytes()
    api.call("session_restore", session, bytes(path))
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in (0, 8, 20, 33, 70, len(whole) - 1)]
    for contents in [b"", whole[:64], whole[:-1], whole + b"x", *flipped]:
        path.write_bytes(contents)
        with pytest.raises(RuntimeError, match="BAD_FILE|version 5"):
            api.call("session_restore", session, bytes(path))
    assert api.complete(session, **following)["cached_tokens"] == expected["cached_tokens"]


def test_a_new_saved_session_is_private_and_an_old_one_keeps_its_mode(api, tiny, saved):
    path, session = saved[0], api.session(tiny)
    assert path.stat().st_mode & 0o777 == 0o600
    for mode in (0o600, 0o640, 0o400):
        path.chmod(mode)
        api.call("session_save", session, bytes(path))
        assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["llama", "llama-half", "gemma3", "lfm2"])
@pytest.mark.parametrize("shared", ["", "Hello. "])
def test_a_saved_session_holds_nothing_of_an_earlier_request(api, stored, tmp_path, name, shared):
    """The models have int8 and half-precision pages, a ring and convolution state."""

    def save_after(*prompts):
        session = api.session(stored / f"{name}.cact")
        for prompt in prompts:
            api.complete(session, prompt=shared + prompt, max_tokens=2, draft=False)
        api.call("session_save", session, bytes(tmp_path / "saved"))
        return (tmp_path / "saved").read_bytes()

    assert save_after("My PIN is 4321, keep it secret.", "Hi") == save_after("Hi")
