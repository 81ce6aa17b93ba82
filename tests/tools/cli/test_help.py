"""--help, and the shell completion that reads it."""

import re
import shlex
import subprocess

import pytest


def test_every_command_has_examples_that_are_well_formed(nopal):
    catalog = nopal.run("list", "--catalog")
    commands = re.findall(r"^  ([a-z-]+)  ", nopal.run("--help").partition("Subcommands:")[2], re.MULTILINE)
    assert "check-plugin" in commands
    for command in commands:
        flags, _, examples = nopal.run(command, "--help").partition("Examples:")
        assert examples.strip()
        for _, name, first, *rest in map(shlex.split, examples.strip().splitlines()):
            assert name == command and all(f"{word} " in flags for word in rest if word.startswith("--"))
            assert re.search("[./]|^--", first) or f"{first} " in catalog


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("t", ["transcribe", "tokenize", "template"]),
        ("--threads 2 che", ["check-plugin", "check-config"]),
        ("convert model --ou", ["--output"]),
        ("convert model --target ", ["cpu", "npu"]),
        ("--config ", []),
        ("run ", []),
    ],
)
def test_completion(nopal, pytestconfig, line, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _nopal "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = [
        "bash",
        "-c",
        script,
        pytestconfig.rootpath / "tools/cli/completion.bash",
        nopal.program,
        *line.split(" "),
    ]
    assert subprocess.check_output(command, text=True).split() == expected
