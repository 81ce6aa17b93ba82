import Foundation
import Nopal

/// A chat and live captions, with the resources chat.cact and speech.cact.
@MainActor
final class Assistant {
  private let runtime: Runtime
  private var session: Session?
  private var messages: [Message] = []

  init() throws {
    runtime = try Runtime { event in event.message.map { print($0) } }
  }

  func ask(_ question: String, show: (String) -> Void) async throws {
    if session == nil { session = try await open("chat").session() }
    guard let session else { return }
    let asked = messages + [Message(role: "user", text: question)]
    var answer = ""
    for try await text in session.stream(Request(messages: asked)) {
      answer += text
      show(answer)
    }
    messages = asked + [Message(role: "assistant", text: answer)]
  }

  func caption(_ audio: AsyncStream<PCM>, show: (String) -> Void) async throws {
    let captioner = try await open("speech").captioner()
    var confirmed = ""
    for await pcm in audio {
      let caption = try await captioner.feed(pcm)
      confirmed += caption.confirmed
      show(confirmed + caption.pending)
    }
  }

  /// An answer in progress goes on.
  func trim() throws {
    try runtime.trim(dropCache: true)
  }

  private func open(_ name: String) async throws -> Model {
    try await runtime.open("\(Bundle.main.bundlePath)/\(name).cact")
  }
}
