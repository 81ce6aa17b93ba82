internal import CNopal

/// The backends, their threads, and the store of models.
public final class Runtime: Sendable {
  let handle: Handle

  /// `onEvent` is called from any thread, and may use Nopal only to cancel. `cores` is "performance" or "all".
  public init(
    threads: Int? = nil, backend: String? = nil, config: String? = nil, home: String? = nil,
    cores: JSON? = nil, lowPower: Bool? = nil,
    extra: [String: JSON] = [:], onEvent: @escaping @Sendable (Event) -> Void = { _ in }
  ) throws {
    let options = JSON.object(
      ["threads": threads, "backend": backend, "config": config, "home": home, "cores": cores, "low_power": lowPower],
      extra: extra)
    let listener = Callback<JSON> { if let event = try? $0.read(as: Event.self) { onEvent(event) } }
    let pass: nopal_event_callback = { Callback<JSON>.invoke($0, JSON(text: String(cString: $1!))) }
    handle = try Handle(parent: listener, free: nopal_runtime_free) { runtime in
      listener.lend { nopal_runtime_create(options.text, pass, $0, runtime) }
    }
  }

  /// Opens a .cact file. A GGUF file, a folder or a hub id is converted first, once, which may take minutes.
  public func open(_ name: String, context: Int? = nil, draftModel: String? = nil) async throws -> Model {
    let (name, options) = (try checked(name), JSON.object(["context": context, "draft_model": draftModel]))
    return try await handle.run { [handle] runtime in
      let model = try Handle(parent: handle, free: nopal_model_free) {
        nopal_model_open(runtime, name, options.text, $0)
      }
      return Model(handle: model, runtime: handle)
    }
  }

  public func backends() throws -> [Backend] {
    struct Listing: Decodable { let backends: [Backend] }
    return try handle.use { runtime in try ask { nopal_backends(runtime, nil, $0) }.read(as: Listing.self).backends }
  }

  /// `format` is "txt", "srt" or "vtt". To format in parts, pass each result's `nextCue` as the next `firstCue`.
  public func formatTranscript(
    _ segments: [Segment], format: String, summary: String? = nil, firstCue: Int? = nil
  ) throws -> FormattedTranscript {
    let request = JSON.object(["segments": segments, "format": format, "summary": summary, "first_cue": firstCue])
    return try handle.use { runtime in try ask { nopal_format_transcript(runtime, request.text, $0) }.read() }
  }

  /// The key for hand-offs, in place of the environment's.
  public func setCloudKey(_ key: String?) throws {
    try handle.use { try check(nopal_set_cloud_key($0, key.map(checked))) }
  }

  /// For a memory warning: gives back what every model, session and index can, also during an answer.
  public func trim(dropCache: Bool = false) throws {
    try handle.use { try check(nopal_runtime_trim($0, JSON.object(["drop_cache": dropCache]).text)) }
  }

  /// Stops every call in progress.
  public func cancel() {
    handle.use(nopal_runtime_cancel)
  }
}
