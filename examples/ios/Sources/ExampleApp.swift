import SwiftUI

@main
struct ExampleApp: App {
  @State private var assistant = Result { try Assistant() }
  @State private var question = ""
  @State private var output = ""
  @State private var task: Task<Void, Never>?

  var body: some Scene {
    WindowGroup {
      VStack {
        TextField("Question", text: $question)
        HStack {
          button("Ask") { assistant in try await assistant.ask(question) { output = $0 } }
          button("Caption") { assistant in try await assistant.caption(microphone()) { output = $0 } }
          button("Stop") { _ in }
        }
        ScrollView { Text(output) }
      }
      .padding()
      .onReceive(NotificationCenter.default.publisher(for: UIApplication.didReceiveMemoryWarningNotification)) { _ in
        try? assistant.get().trim()
      }
    }
  }

  /// Each button first stops what the last one began.
  private func button(_ label: String, work: @escaping @MainActor (Assistant) async throws -> Void) -> some View {
    Button(label) {
      task?.cancel()
      task = Task {
        do {
          try await work(assistant.get())
        } catch {
          if !Task.isCancelled { output = error.localizedDescription }
        }
      }
    }
    .buttonStyle(.bordered)
  }
}
