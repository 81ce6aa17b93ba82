import Foundation

/// Any JSON value, such as a schema. Write it as a literal, whose keys keep their order, or give its text.
public struct JSON: Sendable, Hashable {
  public let text: String

  public init(text: String) {
    self.text = text
  }

  public func decode<Value: Decodable>(as type: Value.Type = Value.self) throws -> Value {
    try JSONDecoder().decode(type, from: Data(text.utf8))
  }
}

extension JSON: ExpressibleByStringInterpolation, ExpressibleByIntegerLiteral, ExpressibleByFloatLiteral,
  ExpressibleByBooleanLiteral, ExpressibleByArrayLiteral, ExpressibleByDictionaryLiteral
{
  public init(stringLiteral value: String) { self = value.json }
  public init(integerLiteral value: Int) { self = value.json }
  public init(floatLiteral value: Double) { self = value.json }
  public init(booleanLiteral value: Bool) { self = value.json }
  public init(arrayLiteral elements: JSON...) { self = elements.json }
  public init(dictionaryLiteral members: (String, JSON)...) { self.init(members: members) }
}

extension JSON: Decodable {
  public init(from decoder: any Decoder) throws {
    let container = try decoder.singleValueContainer()
    if container.decodeNil() {
      self.init(text: "null")
      return
    }
    let types: [any (Decodable & JSONValue).Type] = [Bool.self, Int.self, Double.self, String.self, [JSON].self]
    for type in types {
      if let value = try? container.decode(type) {
        self = value.json
        return
      }
    }
    self.init(members: try container.decode([String: JSON].self).sorted { $0.key < $1.key })
  }
}

extension JSON {
  init(members: [(String, JSON)]) {
    self.init(text: "{" + members.map { "\($0.json.text):\($1.text)" }.joined(separator: ",") + "}")
  }

  /// Leaves out what is nil.
  static func object(_ members: KeyValuePairs<String, (any JSONValue)?>, extra: [String: JSON] = [:]) -> JSON {
    JSON(members: members.compactMap { key, value in value.map { (key, $0.json) } } + extra.map { ($0, $1) })
  }
}

/// JSONEncoder is of no use here: it would shuffle a schema's properties.
protocol JSONValue {
  var json: JSON { get }
}

extension JSONValue where Self: LosslessStringConvertible {
  var json: JSON { JSON(text: description) }
}

extension Bool: JSONValue {}
extension Int: JSONValue {}
extension Double: JSONValue {}

extension JSON: JSONValue {
  var json: JSON { self }
}

extension String: JSONValue {
  var json: JSON {
    let escaped = unicodeScalars.map {
      $0 < " " || $0 == "\"" || $0 == "\\" ? String(format: "\\u%04x", $0.value) : String($0)
    }
    return JSON(text: "\"\(escaped.joined())\"")
  }
}

extension Array: JSONValue where Element: JSONValue {
  var json: JSON { JSON(text: "[" + map(\.json.text).joined(separator: ",") + "]") }
}
