// What comes out of a call. Properties are the C API's keys in camel case.

/// A "warning" has a `message`, and "progress" has the rest. Ignore other types.
public struct Event: Decodable, Sendable {
  public let type: String
  public let message: String?
  public let stage: String?
  public let done: Double?
  public let total: Double?
}

public struct Backend: Decodable, Sendable {
  public let name: String
  public let available: Bool
  /// Why it is not.
  public let reason: String?
  public let description: String?
}

public struct Completion: Decodable, Sendable {
  public let response: String
  /// "stop", "tool_calls", "length", "repetition" or "cancelled".
  public let finishReason: String
  public let functionCalls: [FunctionCall]
  public let reasoning: String?
  public let sources: [Chunk]
  public let confidence: Double?
  public let cloudHandoff: Bool
  public let prefillTokens: Int
  public let cachedTokens: Int
  public let decodeTokens: Int
  public let draftedTokens: Int
  public let acceptedTokens: Int
  public let forcedTokens: Int
  public let stopString: String?
  public let droppedMessages: Int
  public let droppedTools: [String]
  public let logprobs: [TokenLogprobs]?
  public let seed: Int?
  public let confidenceCalibrated: Bool
  public let confidenceThreshold: Double?
  public let cloudHandoffReason: String?
  public let timeToFirstTokenMs: Double
  public let totalTimeMs: Double
  public let prefillTps: Double
  public let decodeTps: Double
  public let ramUsageMb: Double
  public let ramPrivateMb: Double
  public let backends: [String]
  public let recoveries: [Recovery]
  /// Every key, with any that a later library adds.
  public internal(set) var details: JSON = [:]

  private enum CodingKeys: CodingKey {
    case response, finishReason, functionCalls, reasoning, sources, confidence, cloudHandoff
    case prefillTokens, cachedTokens, decodeTokens, draftedTokens, acceptedTokens, forcedTokens
    case stopString, droppedMessages, droppedTools, logprobs, seed
    case confidenceCalibrated, confidenceThreshold, cloudHandoffReason
    case timeToFirstTokenMs, totalTimeMs, prefillTps, decodeTps, ramUsageMb, ramPrivateMb, backends, recoveries
  }
}

/// A piece of an answer in progress: "text", "reasoning", "tool_call", "logprobs", "sources", "retraction" or
/// "warning". Ignore other types. A call's first piece has its `name`.
public struct CompletionEvent: Decodable, Sendable {
  public let type: String
  public let text: String?
  public let index: Int?
  public let name: String?
  public let id: String?
  public let arguments: String?
  public let logprobs: TokenLogprobs?
  public let sources: [Chunk]?
  public let message: String?
}

public struct TokenLogprobs: Decodable, Sendable {
  public let token: String
  public let bytes: [UInt8]
  public let logprob: Double
  /// Nil in the alternatives themselves.
  public let topLogprobs: [TokenLogprobs]?
}

public struct Recovery: Decodable, Sendable {
  public let backend: String
  public let reason: String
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
  public let gaps: [Gap]
  public internal(set) var segments: [Segment] = []

  private enum CodingKeys: CodingKey {
    case text, language, duration, finishReason, gaps
  }
}

public struct Segment: Decodable, Sendable, JSONValue {
  public let start: Double
  public let end: Double
  public let text: String
  public let confidence: Double
  public let cloudHandoff: Bool
  public let language: String?
  public let speaker: Int?
  public let words: [Word]?

  var json: JSON { .object(["start": start, "end": end, "text": text, "speaker": speaker, "words": words]) }
}

/// A stretch that may be speech, and has no text.
public struct Gap: Decodable, Sendable {
  public let start: Double
  public let end: Double
}

public struct Word: Decodable, Sendable, JSONValue {
  public let start: Double
  public let end: Double
  public let text: String
  public let confidence: Double

  var json: JSON { .object(["start": start, "end": end, "text": text]) }
}

public struct FormattedTranscript: Decodable, Sendable {
  public let text: String
  public let nextCue: Int
}

public struct Caption: Decodable, Sendable {
  /// New text, which will not change.
  public let confirmed: String
  /// All that may still change.
  public let pending: String
  public let words: [Word]
  public let segments: [Segment]
  public let gaps: [Gap]
  public let audioTime: Double
  public let language: String?
}

public struct Chunk: Decodable, Sendable {
  public let source: String
  public let score: Double
  public let heading: String
  public let content: String
  public let location: String
  public let page: Int?
  public let row: Int?
  public let seconds: Int?
  public let date: String?
}

public struct IndexChanges: Decodable, Sendable {
  public let updated: Int
  public let removed: Int
  public let skipped: [String]
  public let embeddedChunks: Int
  public let totalChunks: Int
}
