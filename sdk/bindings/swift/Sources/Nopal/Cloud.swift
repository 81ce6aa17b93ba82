internal import CNopal
import Foundation

#if canImport(FoundationNetworking)
  import FoundationNetworking
#endif

extension Runtime {
  /// Later hand-offs go through URLSession, and so through the system's proxies and certificates. A phone's build has
  /// no other way to the cloud.
  public func useSystemHTTP() throws {
    let transport: nopal_cloud_transport = { _, request, body, size, receive, exchange in
      let head = try? JSONDecoder().decode(Head.self, from: Data(String(cString: request!).utf8))
      guard let head, let url = URL(string: head.url) else { return 1 }
      var post = URLRequest(url: url, timeoutInterval: head.timeout / 1000)
      post.httpMethod = "POST"
      post.allHTTPHeaderFields = head.headers
      post.httpBody = Data(UnsafeRawBufferPointer(start: body, count: size))
      let isSent = Exchange().send(post) { receive!(exchange, $0.status, $0.headers, $0.body, $0.body.count) == 0 }
      return isSent ? 0 : 1
    }
    try handle.use { try check(nopal_set_cloud_transport($0, transport, nil)) }
  }
}

private struct Head: Decodable {
  let url: String
  let headers: [String: String]?
  let timeout: Double

  enum CodingKeys: String, CodingKey {
    case url, headers
    case timeout = "timeout_ms"
  }
}

/// One POST. The session's queue adds to the reply, and the library's thread takes from it.
private final class Exchange: NSObject, URLSessionDataDelegate, @unchecked Sendable {
  struct Reply {
    var status: Int32 = 0
    var headers = ""
    var body: [UInt8] = []
    var succeeded: Bool?
  }

  private let lock = NSLock()
  private let news = DispatchSemaphore(value: 0)
  private var reply = Reply()

  /// Returns false if the connection failed.
  func send(_ request: URLRequest, receive: (Reply) -> Bool) -> Bool {
    let session = URLSession(configuration: .ephemeral, delegate: self, delegateQueue: nil)
    defer { session.invalidateAndCancel() }
    session.dataTask(with: request).resume()
    while true {
      _ = news.wait(timeout: .now() + .milliseconds(100))
      let taken = lock.withLock {
        defer { reply.body = [] }
        return reply
      }
      // A status of 0 only asks whether to go on.
      if !receive(taken.body.isEmpty && taken.succeeded == nil ? Reply() : taken) { return true }
      if let succeeded = taken.succeeded { return succeeded }
    }
  }

  func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
    update(dataTask) { $0.body += data }
  }

  func urlSession(_ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
    update(task) { $0.succeeded = error == nil }
  }

  /// A redirect would take the key to another host.
  func urlSession(
    _ session: URLSession, task: URLSessionTask, willPerformHTTPRedirection response: HTTPURLResponse,
    newRequest request: URLRequest, completionHandler: @escaping @Sendable (URLRequest?) -> Void
  ) {
    completionHandler(nil)
  }

  private func update(_ task: URLSessionTask, _ change: (inout Reply) -> Void) {
    lock.withLock {
      if reply.status == 0, let response = task.response as? HTTPURLResponse {
        reply.status = Int32(response.statusCode)
        reply.headers = response.allHeaderFields.map { "\($0): \($1)\n" }.joined()
      }
      change(&reply)
    }
    news.signal()
  }
}
