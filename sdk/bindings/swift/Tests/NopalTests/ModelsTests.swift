// tests/sdk/bindings/conftest.py fills the folder NOPAL_FIXTURES with models, and with what the command makes of them.
import Foundation
import Nopal
import XCTest

private func fixture(_ name: String) -> String {
  ProcessInfo.processInfo.environment["NOPAL_FIXTURES", default: "NOPAL_FIXTURES"] + "/" + name
}

private func text(_ name: String) throws -> String {
  try String(contentsOfFile: fixture(name), encoding: .utf8)
}

private func floats(_ name: String) throws -> [Float] {
  try Data(contentsOf: URL(fileURLWithPath: fixture(name))).withUnsafeBytes { Array($0.bindMemory(to: Float.self)) }
}

private func model(_ kind: String, context: Int? = nil) async throws -> Model {
  try await Runtime(threads: 1).open(fixture("\(kind).cact"), context: context)
}

private func failure(_ work: () async throws -> Any) async -> (any Error)? {
  do {
    _ = try await work()
    return nil
  } catch {
    return error
  }
}

/// XCTest's assertions cannot await.
private func expect<Value: Equatable>(_ found: Value, _ expected: Value, line: UInt = #line) {
  XCTAssertEqual(found, expected, line: line)
}

private let endless = Request(prompt: "1, 2, 3, 4, 5, 6,", maxTokens: 2000)

final class ModelsTests: XCTestCase {
  func testAnAnswerStreamsAndItsSessionIsSaved() async throws {
    let model = try await model("language")
    let (first, second) = (try model.session(), try model.session())
    let messages = [Message(role: "user", text: "Why is the sky blue?")]
    let request = Request(messages: messages, maxTokens: 8)
    let pieces = try await first.stream(request).reduce(into: []) { $0.append($1) }
    XCTAssert(try pieces.count > 1 && text("answer.txt").hasPrefix(pieces.joined()))

    try await first.save(to: fixture("swift.state"))
    try await second.restore(from: fixture("swift.state"))
    let completion = try await second.complete(request)
    XCTAssert(completion.cachedTokens > 0 && completion.response == pieces.joined())
    expect(try completion.details.decode(as: [String: JSON].self)["decode_tokens"], 8)
    try await second.trim(dropCache: true)
    expect(try await second.complete(request).cachedTokens, 0)

    let schema: JSON = ["properties": ["z_z": ["const": "é\"🌵"], "a": ["const": 1]], "required": ["z_z", "a"]]
    expect(try await first.complete(Request(messages: messages, schema: schema)).response.hasPrefix("{\"z_z\""), true)
    let tools = Request(
      messages: messages, maxTokens: 40, tools: [["name": "f", "parameters": schema]], toolChoice: "required")
    expect(try await first.complete(tools).functionCalls[0].arguments, ["a": 1, "z_z": "é\"🌵"])
    let events: [CompletionEvent] = try await first.events(tools).reduce(into: []) { $0.append($1) }
    expect(events.first?.name, "f")
    expect(events.compactMap(\.arguments).joined().hasSuffix("\"a\": 1}"), true)
  }

  func testEachWayOfCancellingLeavesTheSessionUsable() async throws {
    let session = try await model("language").session()
    for try await _ in session.stream(endless) { break }
    let one = try await session.complete(Request(prompt: "1, 2, 3, 4, 5, 6,", maxTokens: 1))
    expect(one.decodeTokens, 1)

    let task = Task { try await session.complete(endless) }
    try await Task.sleep(for: .milliseconds(200))
    task.cancel()
    expect(await failure { try await task.value } is CancellationError, true)

    let (reasons, sink) = AsyncStream<String>.makeStream()
    for try await _ in session.stream(endless, onResult: { sink.yield($0.finishReason) }) { session.cancel() }
    expect(await reasons.first { _ in true }, "cancelled")
  }

  func testErrorsHaveAStatusAndACause() async throws {
    let missing = await failure { try await model("absent") } as? NopalError
    XCTAssert(missing?.status == .notFound && missing?.message.contains("absent.cact") == true)
    let session = try await model("language", context: 4).session()
    expect((await failure { try await session.stream(endless).reduce("", +) } as? NopalError)?.status, .tooLong)
    let unknown = await failure { try await session.complete(Request(extra: ["heat": 1])) }
    expect(unknown?.localizedDescription.contains("heat"), true)
  }

  func testSpeechIsTranscribedAndCaptioned() async throws {
    let (model, samples) = (try await model("speech"), try floats("speech.f32"))
    let transcript = try await model.transcribe(.file(fixture("speech.flac")), options: .init(wordTimestamps: true))
    expect(transcript.text, try text("transcript.txt"))
    expect(transcript.segments[0].words?[1].text, " began")
    expect(try Runtime().formatTranscript(transcript.segments, format: "srt").text.hasPrefix("1\n00:00:"), true)
    expect(try await model.segments(.samples(samples)).first { _ in true }?.text, transcript.segments[0].text)

    let captioner = try await model.captioner(options: .init(step: 15))
    let captions = [try await captioner.feed(samples), try await captioner.flush()]
    XCTAssert(captions.map(\.confirmed).joined().contains("confused complaint"))
  }

  func testAnAppFeedsPCMAndPixels() async throws {
    let bytes = { try Data(contentsOf: URL(fileURLWithPath: fixture($0))) }
    let (speech, pcm) = (try await model("speech"), PCM(try bytes("speech.pcm"), sampleRate: 48000, channels: 2))
    expect(try await speech.transcribe(.pcm(pcm)).text.contains("confused complaint"), true)
    expect(try await speech.captioner(options: .init(step: 15)).feed(pcm).audioTime.rounded(), 5)

    let pixels = Part.pixels(try bytes("picture.rgb"), format: "rgb", width: 20, height: 10, rotation: 90)
    var confidences: [Double] = []
    for image in [.image(try bytes("picture.png")), pixels] {
      let messages = [Message(role: "user", parts: [image, .text("What?")])]
      let request = Request(messages: messages, maxTokens: 4, temperature: 0)
      confidences.append(try await model("vision").session().complete(request).confidence ?? .nan)
    }
    expect(confidences[0], confidences[1])

    let cut = Message(role: "user", parts: [.recording(PCM(Data(count: 6), channels: 2))])
    do {
      _ = try await model("vision").session().complete(Request(messages: [cut]))
      XCTFail("a frame and a half were taken")
    } catch {
      XCTAssert("\(error)".contains("6 bytes"))
    }
  }

  func testAModelAndItsBackendsAreDescribed() async throws {
    expect(try Runtime().backends().contains { $0.name == "reference" && $0.available }, true)
    let model = try await model("language")
    expect(try await model.tokenize("Hello world"), [19556, 905])
    expect(try await model.inspect().decode(as: [String: JSON].self)["family"], "llama")
    expect(try await model.plan().decode(as: [String: [JSON]].self)["decode"]?.count, 32)
  }

  func testARuntimeIsTrimmed() async throws {
    let (runtime, request) = (try Runtime(threads: 1), Request(prompt: "1, 2, 3,", maxTokens: 1))
    let session = try await runtime.open(fixture("language.cact")).session()
    _ = try await session.complete(request)
    try runtime.trim(dropCache: true)
    expect(try await session.complete(request).cachedTokens, 0)
  }

  func testTheCloudIsReachedThroughURLSession() async throws {
    let runtime = try Runtime(config: fixture("cloud.toml"), lowPower: true)
    try runtime.useSystemHTTP()
    let request = Request(messages: [Message(role: "user", text: "Hi")])
    expect(try await runtime.open(fixture("vision.cact")).session().complete(request).response, "Él dijo: sí.")
  }

  func testTextsAreEmbeddedAndFound() async throws {
    let (events, sink) = AsyncStream<Event>.makeStream()
    let model = try await Runtime(threads: 1) { sink.yield($0) }.open(fixture("embedding.cact"))
    expect(try await model.embed(["Hi", "Un café 🌵"])[1], try floats("embedding.f32"))
    expect(try await model.embed([String(repeating: "Hi ", count: 999)], truncate: true).count, 1)
    sink.finish()
    expect(await events.contains { $0.stage == "embedding" && $0.done == 2 }, true)

    let index = try await model.index(path: fixture("transcript.txt"), file: fixture("swift.sqlite"))
    expect(try await index.sync().totalChunks, 1)
    expect(try await index.add(["pets": "The cat sleeps all day."]).updated, 1)
    expect(try await index.query("kitten", top: 1).map(\.source), ["pets"])
    expect(try await index.query("kitten", sources: ["*.txt"]).count, 1)
    expect(try await index.delete(["pets"]).removed, 1)
  }

  func testAConversationRunsItsTools() async throws {
    let (calls, sink) = AsyncStream<JSON>.makeStream()
    let tool = Tool(name: "f", description: "", parameters: ["properties": ["z": ["const": 7]], "required": ["z"]]) {
      sink.yield($0)
      return "Done"
    }
    let options = Request(maxTokens: 40, temperature: 0, toolChoice: "required")
    var chat = Conversation(try await model("language").session(), tools: [tool], options: options, maxTurns: 1)
    expect(try await chat.ask("Call f").functionCalls.count, 0)
    sink.finish()
    expect(await calls.first { _ in true }, ["z": 7])
    expect(chat.messages.count, 4)
  }
}
