// What goes into a call. Labels are the C API's keys in camel case, and `extra` takes those that have none.
import Foundation

public struct Message: Sendable, JSONValue {
  let json: JSON

  public init(role: String, text: String) {
    self.init(role: role, content: text.json)
  }

  public init(role: String, parts: [Part]) {
    self.init(role: role, content: parts.json)
  }

  /// `content` is a string, or a list of parts.
  public init(role: String, content: JSON? = nil, toolCalls: [FunctionCall]? = nil, toolCallId: String? = nil) {
    json = .object(["role": role, "content": content, "tool_calls": toolCalls, "tool_call_id": toolCallId])
  }
}

/// A part of a message's content.
public struct Part: Sendable, JSONValue {
  let json: JSON

  public static func text(_ text: String) -> Part {
    Part(json: .object(["type": "text", "text": text]))
  }

  /// Takes the bytes of a JPEG, PNG, WebP or GIF file. A phone's build can only pass those on to the cloud.
  public static func image(_ file: Data) -> Part {
    Part(
      json: .object(["type": "image_url", "image_url": JSON(text: "\"data:;base64,\(file.base64EncodedString())\"")]))
  }

  /// `format` is "rgb", "rgba", "bgra", "nv21" or "nv12". `stride` is the bytes from one row to the next, and
  /// `rotation` the degrees clockwise that turn it upright.
  public static func pixels(
    _ bytes: Data, format: String, width: Int, height: Int, stride: Int = 0, rotation: Int = 0
  ) -> Part {
    Part(
      json: .object([
        "type": "image", "pixels": JSON(text: "\"\(bytes.base64EncodedString())\""), "format": format, "width": width,
        "height": height, "stride": stride, "rotation": rotation,
      ]))
  }

  /// For a model that hears, or for the cloud.
  public static func recording(_ pcm: PCM) -> Part {
    let recording = "{\"pcm\":\"\(Data(pcm.bytes).base64EncodedString())\",\(pcm.format.text.dropFirst())"
    return Part(json: .object(["type": "input_audio", "input_audio": JSON(text: recording)]))
  }
}

public struct Request: Sendable {
  let json: JSON

  /// Give either the whole conversation as `messages`, or a `prompt` of plain text to continue.
  public init(
    messages: [Message]? = nil, prompt: String? = nil, maxTokens: Int? = nil, stop: [String]? = nil,
    temperature: Double? = nil, topK: Int? = nil, topP: Double? = nil, minP: Double? = nil,
    repetitionPenalty: Double? = nil, seed: Int? = nil, schema: JSON? = nil, tools: [JSON]? = nil,
    toolChoice: JSON? = nil, thinking: Bool? = nil, rag: JSON? = nil,
    frequencyPenalty: Double? = nil, presencePenalty: Double? = nil, logitBias: JSON? = nil,
    stopRepetition: Bool? = nil, logprobs: Int? = nil, draft: Bool? = nil, parallelToolCalls: Bool? = nil,
    maxTools: Int? = nil, strict: Bool? = nil, showSchema: Bool? = nil, continueFinalMessage: Bool? = nil,
    suffix: String? = nil, truncate: Bool? = nil, router: JSON? = nil, extra: [String: JSON] = [:]
  ) {
    json = .object(
      [
        "messages": messages, "prompt": prompt, "max_tokens": maxTokens, "stop": stop, "temperature": temperature,
        "top_k": topK, "top_p": topP, "min_p": minP, "repetition_penalty": repetitionPenalty, "seed": seed,
        "schema": schema, "tools": tools, "tool_choice": toolChoice, "thinking": thinking, "rag": rag,
        "frequency_penalty": frequencyPenalty, "presence_penalty": presencePenalty, "logit_bias": logitBias,
        "stop_repetition": stopRepetition, "logprobs": logprobs, "draft": draft,
        "parallel_tool_calls": parallelToolCalls, "max_tools": maxTools, "strict": strict, "show_schema": showSchema,
        "continue_final_message": continueFinalMessage, "suffix": suffix, "truncate": truncate, "router": router,
      ], extra: extra)
  }

  /// These keys follow its own, and the library takes the last of any that comes twice.
  init(_ base: Request, with keys: JSON) {
    json = base.json.text == "{}" ? keys : JSON(text: base.json.text.dropLast() + "," + keys.text.dropFirst())
  }
}

public struct SpeechOptions: Sendable {
  let json: JSON

  /// Live captions take only `language`, `translate`, `vocabulary` and `step`. Recordings take all but `step`.
  public init(
    language: String? = nil, translate: Bool? = nil, vocabulary: String? = nil, wordTimestamps: Bool? = nil,
    beamSize: Int? = nil, speakers: Bool? = nil, speakerCount: Int? = nil, speakerModel: String? = nil,
    checkpoint: String? = nil, step: Double? = nil, extra: [String: JSON] = [:]
  ) {
    json = .object(
      [
        "language": language, "translate": translate, "vocabulary": vocabulary, "word_timestamps": wordTimestamps,
        "beam_size": beamSize, "speakers": speakers, "speaker_count": speakerCount, "speaker_model": speakerModel,
        "checkpoint": checkpoint, "step": step,
      ], extra: extra)
  }
}

public enum Audio: Sendable {
  case file(String)
  /// Mono, from -1 to 1, at 16 kHz.
  case samples([Float])
  case pcm(PCM)
}

/// Whole frames of interleaved samples, as a device gives them.
public struct PCM: Sendable {
  let bytes: [UInt8]
  let format: JSON

  /// `type` is "int16" or "float32".
  public init(_ bytes: Data, sampleRate: Int = 16000, channels: Int = 1, type: String = "int16") {
    self.bytes = Array(bytes)
    format = .object(["type": type, "sample_rate": sampleRate, "channels": channels])
  }
}
