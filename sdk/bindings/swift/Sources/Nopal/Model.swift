internal import CNopal

/// One mapped file. Any number of tasks may use it.
public final class Model: Sendable {
  let handle: Handle
  let runtime: Handle

  init(handle: Handle, runtime: Handle) {
    (self.handle, self.runtime) = (handle, runtime)
  }

  /// The file: its family, size, quality and tensors.
  public func inspect() async throws -> JSON {
    try await handle.run { model in try ask { nopal_inspect(model, nil, $0) } }
  }

  /// Which backend runs each layer, and why.
  public func plan() async throws -> JSON {
    try await handle.run { model in try ask { nopal_plan(model, nil, $0) } }
  }

  public func tokenize(_ text: String) async throws -> [Int] {
    struct Tokens: Decodable { let ids: [Int] }
    return try await handle.run { model in
      try ask { nopal_tokenize(model, JSON.object(["text": text]).text, $0) }.read(as: Tokens.self).ids
    }
  }

  /// A vector for each text. Many texts in one call are faster than one in each. One that is too long needs `truncate`.
  public func embed(_ texts: [String], truncate: Bool = false) async throws -> [[Float]] {
    try await handle.run { model in
      var vectors: [[Float]] = []
      let pass: nopal_embeddings_callback = { user, values, rows, width in
        let batch = (0..<rows).map { Array(UnsafeBufferPointer(start: values! + $0 * width, count: width)) }
        return Callback<[[Float]]>.invoke(user, batch)
      }
      try Callback<[[Float]]> { vectors += $0 }.lend {
        try check(nopal_embed(model, JSON.object(["texts": texts, "truncate": truncate]).text, pass, $0, nil))
      }
      return vectors
    }
  }

  /// Makes one of the model's children.
  func child(free: @escaping (OpaquePointer?) -> Void, create: (OpaquePointer?, Output) -> nopal_status) throws
    -> Handle
  {
    try Handle(parent: handle, free: free) { create(handle.pointer, $0) }
  }
}
