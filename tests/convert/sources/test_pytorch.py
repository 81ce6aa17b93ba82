"""PyTorch's own files, against torch.save."""

import json
import os
import random
import zipfile

import numpy as np
import pytest
import torch

NAME = "pytorch_model.bin"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text('{"model_type": "llama"}')
    (folder / "tokenizer.json").write_text("{}")
    return folder


@pytest.fixture(params=["zip", "before zip", "protocol 4"])
def save(request):
    options = {"before zip": {"_use_new_zipfile_serialization": False}, "protocol 4": {"pickle_protocol": 4}}
    return lambda contents, path: torch.save(contents, path, **options.get(request.param, {}))


def assert_holds(source, tensors):
    np.testing.assert_equal(source.tensors, {name: tensor.detach().float().numpy() for name, tensor in tensors.items()})


def test_a_tied_model_in_shards(driver, folder, make_llama, save):
    tensors = make_llama(tied=True).state_dict()
    save(tensors, folder / NAME)
    assert_holds(driver.read(folder), tensors)

    (folder / NAME).unlink()
    shards = {name: f"{i % 2}.bin" for i, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save({name: tensor for name, tensor in tensors.items() if shards[name] == shard}, folder / shard)
    (folder / f"{NAME}.index.json").write_text(json.dumps({"weight_map": shards}))
    assert_holds(driver.read(folder), tensors)


def test_types_and_views(driver, folder, save):
    whole = torch.randn(12, 7)
    tensors = {"half": whole.half(), "brain": whole.bfloat16(), "scalar": torch.tensor(2.0), "empty": torch.ones(0, 3)}
    tensors |= {"rows": whole[3:], "columns": whole[:, 2:5], "transposed": whole.T, "kept": torch.nn.Parameter(whole)}
    save(tensors, folder / NAME)
    assert_holds(driver.read(folder), tensors)


def test_nothing_that_it_names_is_run(driver, folder, save):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    save({"weight": MakesFolder()}, folder / NAME)
    assert '"posix.mkdir", which is no part of a plain tensor' in driver.error(folder)
    assert not (folder / "ran").exists()


def test_a_training_checkpoint_is_refused(driver, folder, save):
    save({"epoch": 3, "model": {"weight": torch.ones(2)}}, folder / NAME)
    assert "not a dictionary of tensors" in driver.error(folder)


def test_damage(driver, folder, save):
    path = folder / NAME
    save({"a": torch.ones(3, 4), "b": torch.ones(2, 5).T}, path)
    whole = path.read_bytes()
    for size in (0, 1, 100, len(whole) - 20):
        path.write_bytes(whole[:size])
        assert "get the file again" in driver.error(folder)
    rng = random.Random(0)
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[rng.randrange(min(500, len(whole)))] = rng.randrange(256)
        path.write_bytes(damaged)
        driver.run(folder)  # which requires success or one line of error


def test_a_file_that_was_compressed_is_refused(driver, folder):
    with zipfile.ZipFile(folder / NAME, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", b"}.")
    assert "was compressed" in driver.error(folder)


def test_a_long_key_of_an_unused_storage_is_refused(driver, folder):
    storage = b"(Nctorch\nFloatStorage\nX" + (2000).to_bytes(4, "little") + b"k" * 2000 + b"tQ"
    with zipfile.ZipFile(folder / NAME, "w") as archive:
        archive.writestr("archive/data.pkl", storage + b"}.")
    assert "not a dictionary of tensors" in driver.error(folder)
