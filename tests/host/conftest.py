import shutil

import pytest


@pytest.fixture
def install(nopal, build):
    """Copies the puppet, or another test plugin, into the folder `plugins` as `name`."""
    (nopal.folder / "plugins").mkdir()

    def copy(name, plugin="puppet"):
        return shutil.copy(build / f"tests/plugins/{plugin}.so", nopal.folder / f"plugins/{name}.so")

    return copy


@pytest.fixture
def configure(nopal, install):
    """Gives every later command a puppet called npu, with these options and any further TOML."""
    install("npu")

    def write(more="", **options):
        section = "".join(f"{key} = {value!r}\n" for key, value in options.items())
        text = f"[runtime]\nplugin_dirs = ['plugins']\nprobe_timeout_ms = 60000\n[backends.npu]\n{section}{more}"
        nopal.environment["NOPAL_CONFIG"] = str(nopal.write("nopal.toml", text))

    return write
