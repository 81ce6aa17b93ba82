"""Becomes the `nopal` command that the wheel holds."""

import os
import signal
import sys

from ._library import PREFIX


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(PREFIX / "bin/nopal")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
