const statuses = [
  "invalid_argument",
  "not_found",
  "bad_file",
  "unsupported",
  "too_long",
  "io_failed",
  "network_failed",
  "backend_failed",
  "out_of_memory",
  "cancelled",
  "busy",
  "internal_error",
] as const;

/** The statuses of the C API. One that a later library added is an `internal_error`. */
export type Status = (typeof statuses)[number];

export class NopalError extends Error {
  override readonly name = "NopalError";
  readonly status: Status;

  constructor(status: Status, message: string) {
    super(message);
    this.status = status;
  }
}

export const statusOf = (code: number): Status => statuses[code - 1] ?? "internal_error";
