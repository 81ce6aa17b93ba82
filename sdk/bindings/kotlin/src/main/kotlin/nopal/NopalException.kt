package nopal

/** The statuses of the C API, in its order. One that a later library added is an [INTERNAL_ERROR]. */
enum class Status {
    INVALID_ARGUMENT,
    NOT_FOUND,
    BAD_FILE,
    UNSUPPORTED,
    TOO_LONG,
    IO_FAILED,
    NETWORK_FAILED,
    BACKEND_FAILED,
    OUT_OF_MEMORY,
    CANCELLED,
    BUSY,
    INTERNAL_ERROR,
}

class NopalException(val status: Status, message: String) : Exception(message)
