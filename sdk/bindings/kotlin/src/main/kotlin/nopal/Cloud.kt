package nopal

import kotlinx.serialization.Serializable
import java.io.IOException
import java.net.HttpURLConnection
import java.net.URI
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.TimeUnit
import kotlin.concurrent.thread

@Serializable
data class CloudRequest(val url: String, val headers: Map<String, String> = emptyMap(), val timeoutMs: Long)

/** [headers] are "Name: value" lines. A [status] of 0 brings nothing, and only asks whether to go on. */
class CloudPiece(val status: Int, val headers: String = "", val body: ByteArray = ByteArray(0))

/** The app's own way to the cloud. The policy, retries and wire format stay the library's. */
fun interface CloudTransport {
    /**
     * Sends one POST, and passes the reply to [receive] until it ends or that returns false. While it waits it calls
     * [receive] several times a second. It follows no redirect, and throws an IOException if the connection fails.
     */
    fun post(request: CloudRequest, body: ByteArray, receive: (CloudPiece) -> Boolean)
}

/** Goes through HttpURLConnection, and so through the system's proxies and certificates. */
object SystemHttp : CloudTransport {
    override fun post(request: CloudRequest, body: ByteArray, receive: (CloudPiece) -> Boolean) {
        val connection = URI(request.url).toURL().openConnection() as HttpURLConnection
        // A read cannot be interrupted, so another thread makes it. Null ends the reply.
        val pieces = LinkedBlockingQueue<Result<CloudPiece?>>()
        thread(isDaemon = true, name = "nopal-http") {
            pieces.put(runCatching { exchange(connection, request, body) { pieces.put(Result.success(it)) } })
        }
        try {
            while (true) {
                val next = pieces.poll(100, TimeUnit.MILLISECONDS) ?: Result.success(CloudPiece(0))
                if (!receive(next.getOrThrow() ?: return)) return
            }
        } finally {
            // On some systems this waits for the read.
            thread(isDaemon = true, name = "nopal-http") { connection.disconnect() }
        }
    }

    private fun exchange(
        connection: HttpURLConnection,
        request: CloudRequest,
        body: ByteArray,
        emit: (CloudPiece) -> Unit,
    ): Nothing? = with(connection) {
        instanceFollowRedirects = false
        doOutput = true
        connectTimeout = request.timeoutMs.coerceIn(1, Int.MAX_VALUE.toLong()).toInt()
        readTimeout = connectTimeout
        request.headers.forEach(::setRequestProperty)
        // A body that is not kept cannot be sent a second time without the router's knowledge.
        setFixedLengthStreamingMode(body.size)
        outputStream.use { it.write(body) }

        val status = responseCode
        val lines = headerFields.filterKeys { it != null }.map { (name, values) -> "$name: ${values.joinToString()}" }
        emit(CloudPiece(status, lines.joinToString("\n")))
        (if (status < 400) inputStream else errorStream)?.use { stream ->
            val buffer = ByteArray(16384)
            generateSequence { stream.read(buffer).takeIf { it >= 0 } }.forEach {
                emit(CloudPiece(status, body = buffer.copyOf(it)))
            }
        }
        null
    }
}

/** What the library calls for one runtime. It lasts as long as anything that was made from that. */
internal class Listener(private val onEvent: (Event) -> Unit) : Receiver {
    @Volatile
    var transport: CloudTransport = SystemHttp

    override fun receive(bytes: ByteArray) = onEvent(decode(bytes))

    fun post(request: ByteArray, body: ByteArray, receive: Long, exchange: Long): Boolean = try {
        transport.post(decode(request), body) {
            Native.cloudReceive(receive, exchange, it.status, it.headers.toC(), it.body)
        }
        true
    } catch (_: IOException) {
        false
    }
}
