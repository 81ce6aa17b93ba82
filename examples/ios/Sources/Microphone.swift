import AVFoundation
import Nopal

/// Records its first channel, at the device's own rate, until the stream is dropped.
func microphone() async throws -> AsyncStream<PCM> {
  guard await AVAudioApplication.requestRecordPermission() else { throw CocoaError(.userCancelled) }
  try AVAudioSession.sharedInstance().setCategory(.record)
  try AVAudioSession.sharedInstance().setActive(true)

  nonisolated(unsafe) let engine = AVAudioEngine()
  let (stream, sink) = AsyncStream<PCM>.makeStream()
  engine.inputNode.installTap(onBus: 0, bufferSize: 4800, format: nil) { buffer, _ in
    guard let samples = buffer.floatChannelData?[0] else { return }
    let bytes = Data(bytes: samples, count: Int(buffer.frameLength) * MemoryLayout<Float>.size)
    sink.yield(PCM(bytes, sampleRate: Int(buffer.format.sampleRate), type: "float32"))
  }
  try engine.start()
  sink.onTermination = { _ in engine.stop() }
  return stream
}
