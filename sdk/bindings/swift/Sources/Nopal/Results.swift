// What comes out of a call. Properties are the C API's keys in camel case.

/// A "warning" has a `message`, and "progress" has the rest. Ignore other types.
public struct Event: Decodable, Sendable {
  public let type: String
  public let message: String?
  public let stage: String?
  public let done: Double?
  public let total: Double?
}

public struct Completion: Decodable, Sendable {
  public let response: String
  public let finishReason: String
  public let functionCalls: [FunctionCall]
  public let reasoning: String?
  public let sources: [Chunk]
  public let confidence: Double?
  public let cloudHandoff: Bool
  public let prefillTokens: Int
  public let cachedTokens: Int
  public let decodeTokens: Int
  /// Every key, such as the timings.
  public internal(set) var details: JSON = [:]

  private enum CodingKeys: CodingKey {
    case response, finishReason, functionCalls, reasoning, sources, confidence, cloudHandoff
    case prefillTokens, cachedTokens, decodeTokens
  }
}

public struct FunctionCall: Decodable, Sendable, JSONValue {
  /// Only the cloud's calls have one.
  public let id: String?
  public let name: String
  public let arguments: JSON
  /// What some clouds want back with the call.
  public let extraContent: JSON?

  var json: JSON { .object(["id": id, "name": name, "arguments": arguments, "extra_content": extraContent]) }
}

public struct Transcript: Decodable, Sendable {
  public let text: String
  public let language: String?
  public let duration: Double
  public let finishReason: String
  public internal(set) var segments: [Segment] = []

  private enum CodingKeys: CodingKey {
    case text, language, duration, finishReason
  }
}

public struct Segment: Decodable, Sendable {
  public let start: Double
  public let end: Double
  public let text: String
  public let confidence: Double
  public let cloudHandoff: Bool
  public let words: [Word]?
}

public struct Word: Decodable, Sendable {
  public let start: Double
  public let end: Double
  public let text: String
  public let confidence: Double
}

public struct Caption: Decodable, Sendable {
  /// New text, which will not change.
  public let confirmed: String
  /// All that may still change.
  public let pending: String
  public let audioTime: Double
  public let language: String?
}

public struct Chunk: Decodable, Sendable {
  public let source: String
  public let score: Double
  public let heading: String
  public let content: String
}

public struct IndexChanges: Decodable, Sendable {
  public let updated: Int
  public let removed: Int
  public let skipped: [String]
  public let embeddedChunks: Int
  public let totalChunks: Int
}
