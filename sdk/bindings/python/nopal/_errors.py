from enum import IntEnum


class Status(IntEnum):
    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    BAD_FILE = 3
    UNSUPPORTED = 4
    TOO_LONG = 5
    IO_FAILED = 6
    NETWORK_FAILED = 7
    BACKEND_FAILED = 8
    OUT_OF_MEMORY = 9
    CANCELLED = 10
    BUSY = 11
    INTERNAL_ERROR = 12


class Error(Exception):
    """A call failed. `status` is a `Status`, or the number of one that a later library added."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = Status(status) if status in list(Status) else status

    def __str__(self) -> str:
        return str(self.args[1])
