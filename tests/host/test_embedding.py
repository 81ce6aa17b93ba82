"""An app that brings its own plugins, as one for iOS or Android does."""

import json
import subprocess

APP = r"""
#include <nopal/nopal.h>
#include <nopal/plugin.h>
#include <stdio.h>

int main(int argc, char** argv) {
  nopal_runtime* runtime = NULL;
  nopal_result* result = NULL;
  if (nopal_register_plugin(NULL) != NOPAL_INVALID_ARGUMENT || nopal_register_plugin(nopal_plugin_entry) ||
      nopal_register_plugin(nopal_plugin_entry) || nopal_runtime_create(argv[argc - 1], NULL, NULL, &runtime) ||
      nopal_backends(runtime, NULL, &result)) {
    return 1;
  }
  puts(nopal_result_json(result));
  nopal_result_free(result);
  nopal_runtime_free(runtime);
  return 0;
}
"""


def test_plugins_are_linked_in_or_named_and_probing_is_opt_in(nopal, build, install, pytestconfig):
    root, library = pytestconfig.rootpath, build.resolve() / "lib"
    sources = [nopal.write("app.c", APP), root / "tests/host/plugins/adder.c", "-Dnopal_plugin_entry=adder_entry"]
    headers = ["-I", root / "sdk/include", "-I", root / "plugin-api/include"]
    subprocess.run(["cc", *sources, *headers, "-L", library, "-lnopal", "-o", nopal.folder / "app"], check=True)
    install("libnamed")
    install("crash_loading")

    def start(**options):
        environment = nopal.environment | {"LD_LIBRARY_PATH": f"{library}:{nopal.folder / 'plugins'}"}
        command = [nopal.folder / "app", json.dumps(options)]
        return subprocess.run(command, env=environment, cwd=nopal.folder, capture_output=True)

    backends = json.loads(start(plugin_libraries=["libnamed.so", "crash_loading.so"], probe=True).stdout)["backends"]
    assert [(b["name"], b["available"]) for b in backends[:3]] == [
        ("oldest", True),
        ("libnamed", True),
        ("crash_loading", False),
    ]
    assert start(plugin_libraries=["crash_loading.so"], retry_plugins=True).returncode < 0
    assert b"quarantine" in start(plugin_libraries=["crash_loading.so"]).stdout
