"""How a sanitized process is started, and where its reports go."""

import functools
import re
import subprocess
from collections import Counter

FINDING = re.compile(r"^(?:SUMMARY: |.*(?:FATAL|CHECK failed)).*", re.MULTILINE)


def options_for(folder):
    # A crash ends a process as it would without a sanitizer: the host handles these signals, and tests cause them.
    common = f"log_path='{folder}/report':log_exe_name=1:handle_segv=0:handle_sigbus=0:allocator_may_return_null=1"
    return {
        "ASAN_OPTIONS": f"{common}:halt_on_error=0",
        "LSAN_OPTIONS": "print_suppressions=0",
        # Beside AddressSanitizer, GCC's writes its details to standard error, and only its summary to the log.
        "UBSAN_OPTIONS": f"{common}:print_summary=1:report_error_type=1:print_stacktrace=1",
        "TSAN_OPTIONS": f"{common}:second_deadlock_stack=1",
    }


@functools.cache
def library(name):
    return subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()


def without_leak_checks(environment):
    return environment | {"LSAN_OPTIONS": "detect_leaks=0"}


def for_python(kind, environment):
    """Python loads the library too late for AddressSanitizer, and does not free all that it has."""
    if kind != "address":
        return environment
    return without_leak_checks(environment) | {"LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}"}


class Reports:
    def __init__(self, folder):
        self.folder, self.read = folder, Counter()

    def take(self):
        """The whole text of the reports that have come since the last call."""
        found = []
        for path in sorted(self.folder.iterdir()):
            if path.stat().st_size > self.read[path]:
                text = path.read_bytes()[self.read[path] :]
                if FINDING.search(text.decode(errors="replace")):
                    self.read[path] += len(text)
                    found.append(f"{path.name}:\n{text.decode(errors='replace')}")
        return "\n".join(found)

    def summaries(self):
        return sorted(set(FINDING.findall(self.take())))
