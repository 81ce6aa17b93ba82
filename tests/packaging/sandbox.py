"""Runs a command under the rules of an Android app: python3 tests/packaging/sandbox.py FOLDER COMMAND...

It can make no hard link, has no HOME, and can write only in FOLDER.
"""

import errno
import os
import platform
import socket
import struct
import sys

LINK_CALLS = {"x86_64": [86, 265], "aarch64": [37]}
SOCKET_CALL = {"x86_64": 41, "aarch64": 198}


def call_filter():
    """A descriptor for bubblewrap's --seccomp. It also forbids vsock, which no network namespace would contain."""
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    refuse, allow = (answer, 0, 0, 0x50000 | errno.EACCES), (answer, 0, 0, 0x7FFF0000)
    program = [(load, 0, 0, 0)]  # the call's number
    for call in LINK_CALLS[platform.machine()]:
        program += [(jump_if_equal, 0, 1, call), refuse]
    program += [(jump_if_equal, 0, 3, SOCKET_CALL[platform.machine()]), (load, 0, 0, 16)]  # its first argument
    program += [(jump_if_equal, 0, 1, socket.AF_VSOCK), refuse, allow]
    descriptor = os.memfd_create("filter", 0)
    os.pwrite(descriptor, b"".join(struct.pack("HBBI", *instruction) for instruction in program), 0)
    return descriptor


if __name__ == "__main__":
    folder = os.path.abspath(sys.argv[1])
    mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--remount-ro", "/dev", "--bind", folder, folder]
    environment = ["--unsetenv", "HOME", "--unsetenv", "XDG_CACHE_HOME", "--setenv", "TMPDIR", folder]
    os.execvp("bwrap", ["bwrap", *mounts, *environment, "--seccomp", str(call_filter()), *sys.argv[2:]])
