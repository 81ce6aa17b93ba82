import Foundation

/// One blocking call, which can be cancelled before it begins and while it runs.
private final class Job: @unchecked Sendable {
  private let lock = NSLock()
  private var isCancelled = false
  private var stop: (() -> Void)?

  func run<Value>(stop: @escaping () -> Void, _ work: () throws -> Value) throws -> Value {
    try lock.withLock {
      if isCancelled { throw CancellationError() }
      self.stop = stop
    }
    defer { lock.withLock { self.stop = nil } }
    let outcome = Result { try work() }
    if lock.withLock({ isCancelled }) { throw CancellationError() }
    return try outcome.get()
  }

  func cancel() {
    lock.withLock {
      isCancelled = true
      guard let stop else { return }
      stop()
      // A cancellation that comes before the library has begun is lost, so it is repeated.
      DispatchQueue.global().asyncAfter(deadline: .now() + .milliseconds(10)) { self.cancel() }
    }
  }
}

extension Handle {
  /// Runs `work` on a queue, since a task's thread must not block. Cancelling the task calls `cancel`.
  func run<Value: Sendable>(
    on queue: DispatchQueue = .global(qos: .userInitiated),
    cancel: @escaping @Sendable (OpaquePointer?) -> Void = { _ in },
    _ work: @escaping @Sendable (OpaquePointer?) throws -> Value
  ) async throws -> Value {
    let job = Job()
    return try await withTaskCancellationHandler {
      try await withCheckedThrowingContinuation { continuation in
        queue.async {
          continuation.resume(with: Result { try job.run(stop: { self.use(cancel) }, { try self.use(work) }) })
        }
      }
    } onCancel: {
      job.cancel()
    }
  }
}

/// Leaving a loop over the stream, or dropping it, cancels `work`.
func pieces<Piece: Sendable>(
  _ work: @escaping @Sendable (_ emit: @escaping @Sendable (Piece) -> Void) async throws -> Void
) -> AsyncThrowingStream<Piece, any Error> {
  AsyncThrowingStream { continuation in
    let task = Task {
      do {
        try await work { continuation.yield($0) }
        continuation.finish()
      } catch {
        continuation.finish(throwing: error)
      }
    }
    continuation.onTermination = { _ in task.cancel() }
  }
}
