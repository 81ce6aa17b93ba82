internal import CNopal
import Foundation

public struct NopalError: LocalizedError, Sendable {
  /// The statuses of the C API. A later library may add some.
  public struct Status: RawRepresentable, Hashable, Sendable {
    public let rawValue: Int

    public init(rawValue: Int) {
      self.rawValue = rawValue
    }

    public static let invalidArgument = Status(rawValue: NOPAL_INVALID_ARGUMENT)
    public static let notFound = Status(rawValue: NOPAL_NOT_FOUND)
    public static let badFile = Status(rawValue: NOPAL_BAD_FILE)
    public static let unsupported = Status(rawValue: NOPAL_UNSUPPORTED)
    public static let tooLong = Status(rawValue: NOPAL_TOO_LONG)
    public static let ioFailed = Status(rawValue: NOPAL_IO_FAILED)
    public static let networkFailed = Status(rawValue: NOPAL_NETWORK_FAILED)
    public static let backendFailed = Status(rawValue: NOPAL_BACKEND_FAILED)
    public static let outOfMemory = Status(rawValue: NOPAL_OUT_OF_MEMORY)
    public static let cancelled = Status(rawValue: NOPAL_CANCELLED)
    public static let busy = Status(rawValue: NOPAL_BUSY)
    public static let internalError = Status(rawValue: NOPAL_INTERNAL_ERROR)
  }

  public let status: Status
  public let message: String

  public var errorDescription: String? { message }
}

func check(_ status: nopal_status) throws {
  guard status == 0 else {
    throw NopalError(status: .init(rawValue: Int(status)), message: String(cString: nopal_last_error()))
  }
}

/// C would read it only as far as a NUL.
func checked(_ name: String) throws -> String {
  if name.utf8.contains(0) { throw NopalError(status: .invalidArgument, message: "a name cannot hold a NUL character") }
  return name
}
