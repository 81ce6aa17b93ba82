internal import CNopal
import Foundation

extension Model {
  public func transcribe(_ audio: Audio, options: SpeechOptions = .init()) async throws -> Transcript {
    try await transcribe(audio, options) { _ in }
  }

  /// Gives each segment as soon as it is known.
  public func segments(_ audio: Audio, options: SpeechOptions = .init()) -> AsyncThrowingStream<Segment, any Error> {
    pieces { emit in _ = try await self.transcribe(audio, options, emit: emit) }
  }

  public func captioner(options: SpeechOptions = .init()) async throws -> Captioner {
    try await handle.run { _ in
      Captioner(handle: try self.child(free: nopal_stream_free) { nopal_stream_create($0, options.json.text, $1) })
    }
  }

  private func transcribe(
    _ audio: Audio, _ options: SpeechOptions, emit: @escaping @Sendable (Segment) -> Void
  ) async throws -> Transcript {
    try await open(audio).run(cancel: nopal_audio_cancel) { source in
      var segments: [Result<Segment, any Error>] = []
      let receiver = Callback<JSON> { json in
        segments.append(Result { try json.read() })
        if case .success(let segment) = segments.last { emit(segment) }
      }
      let pass: nopal_segment_callback = { Callback<JSON>.invoke($0, JSON(text: String(cString: $1!))) }
      var transcript: Transcript = try receiver.lend { user in
        try ask { nopal_transcribe(self.handle.pointer, source, options.json.text, pass, user, $0) }.read()
      }
      transcript.segments = try segments.map { try $0.get() }
      return transcript
    }
  }

  private func open(_ audio: Audio) async throws -> Handle {
    try await runtime.run { runtime in
      try Handle(parent: self, free: nopal_audio_free) { source in
        switch audio {
        case .file(let path): nopal_audio_open(runtime, JSON.object(["file": path]).text, source)
        case .samples(let samples): nopal_audio_from_samples(runtime, samples, samples.count, source)
        case .pcm(let pcm): nopal_audio_from_pcm(runtime, pcm.bytes, pcm.bytes.count, pcm.format.text, source)
        }
      }
    }
  }
}

/// Live captions of one source. Its calls take turns.
public final class Captioner: Sendable {
  private let handle: Handle
  private let queue = DispatchQueue(label: "nopal.captioner", qos: .userInitiated)

  fileprivate init(handle: Handle) {
    self.handle = handle
  }

  /// Takes mono samples, from -1 to 1, at 16 kHz.
  public func feed(_ samples: [Float]) async throws -> Caption {
    try await handle.run(on: queue, cancel: nopal_stream_cancel) { stream in
      try ask { nopal_stream_feed(stream, samples, samples.count, $0) }.read()
    }
  }

  public func feed(_ pcm: PCM) async throws -> Caption {
    try await handle.run(on: queue, cancel: nopal_stream_cancel) { stream in
      try ask { nopal_stream_feed_pcm(stream, pcm.bytes, pcm.bytes.count, pcm.format.text, $0) }.read()
    }
  }

  /// Stops the call in progress, as cancelling its task does. What it has not confirmed is lost.
  public func cancel() {
    handle.use(nopal_stream_cancel)
  }

  /// Confirms all that is pending.
  public func flush() async throws -> Caption {
    try await handle.run(on: queue, cancel: nopal_stream_cancel) { stream in
      try ask { nopal_stream_flush(stream, $0) }.read()
    }
  }
}
