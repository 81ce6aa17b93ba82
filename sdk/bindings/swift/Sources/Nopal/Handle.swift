internal import CNopal
import Foundation

typealias Output = UnsafeMutablePointer<OpaquePointer?>

/// The library lets any thread use a handle.
final class Handle: @unchecked Sendable {
  let pointer: OpaquePointer?
  private let free: (OpaquePointer?) -> Void
  /// A runtime sends events only until it is freed, and needs its listener until then.
  private let parent: AnyObject?

  init(parent: AnyObject?, free: @escaping (OpaquePointer?) -> Void, create: (Output) -> nopal_status) throws {
    var created: OpaquePointer?
    try check(create(&created))
    (self.pointer, self.free, self.parent) = (created, free, parent)
  }

  deinit {
    withExtendedLifetime(parent) { free(pointer) }
  }

  /// Keeps the handle alive meanwhile.
  func use<Value>(_ body: (OpaquePointer?) throws -> Value) rethrows -> Value {
    try withExtendedLifetime(self) { try body(pointer) }
  }
}

/// A closure behind a callback's `user` pointer.
final class Callback<Argument> {
  let body: (Argument) -> Void

  init(_ body: @escaping (Argument) -> Void) {
    self.body = body
  }

  func lend<Value>(_ call: (UnsafeMutableRawPointer) throws -> Value) rethrows -> Value {
    try withExtendedLifetime(self) { try call(Unmanaged.passUnretained(self).toOpaque()) }
  }

  /// Returns what tells the library to go on.
  @discardableResult
  static func invoke(_ user: UnsafeMutableRawPointer?, _ argument: Argument) -> Int32 {
    if let user { Unmanaged<Callback>.fromOpaque(user).takeUnretainedValue().body(argument) }
    return 0
  }
}

/// For the calls that end in a result.
func ask(_ call: (Output) -> nopal_status) throws -> JSON {
  try Handle(parent: nil, free: nopal_result_free, create: call).use {
    JSON(text: String(cString: nopal_result_json($0)))
  }
}

extension JSON {
  /// Decodes one of this package's types.
  func read<Value: Decodable>(as type: Value.Type = Value.self) throws -> Value {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    return try decoder.decode(type, from: Data(text.utf8))
  }
}
