import Foundation
import Nopal

let session = try await Runtime().open(CommandLine.arguments[1]).session()
let request = Request(messages: [Message(role: "user", text: "Why is the sky blue?")], maxTokens: 32)
for try await text in session.stream(request) {
  FileHandle.standardOutput.write(Data(text.utf8))
}
print()
