package nopal

import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.Flow
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.put
import java.nio.ByteBuffer
import java.nio.ByteOrder

/** One mapped file. Any number of coroutines may use it. */
class Model internal constructor(handle: Handle) : Resource(handle) {
    fun session(): Session = share().use { Session(Handle(Native.sessionCreate(it.address), Native::sessionFree, it)) }

    /** The file: its family, size, quality and tensors. */
    suspend fun inspect(): JsonObject = share().call { decode(Native.inspect(it)) }

    /** Which backend runs each layer, and why. */
    suspend fun plan(): JsonObject = share().call { decode(Native.plan(it)) }

    suspend fun tokenize(text: String): List<Int> =
        share().call { decode<Tokens>(Native.tokenize(it, encode { put("text", text) })).ids }

    suspend fun transcribe(audio: Audio, options: SpeechOptions = SpeechOptions()): Transcript {
        val segments = mutableListOf<Segment>()
        return transcribe(audio, options) { segments += it }.copy(segments = segments)
    }

    /** Gives each segment as soon as it is known. */
    fun segments(audio: Audio, options: SpeechOptions = SpeechOptions()): Flow<Segment> =
        pieces { emit -> transcribe(audio, options, emit) }

    suspend fun captioner(options: SpeechOptions = SpeechOptions()): Captioner {
        val model = share()
        return model.call {
            Captioner(Handle(Native.streamCreate(it, encodeOptions(options)), Native::streamFree, model))
        }
    }

    /** A vector for each text, of which many in one call are faster. One that is too long needs [truncate]. */
    suspend fun embed(texts: List<String>, truncate: Boolean = false): List<FloatArray> {
        val request = encode {
            put("texts", json.encodeToJsonElement(texts))
            put("truncate", truncate)
        }
        val (caller, rows) = currentCoroutineContext() to mutableListOf<FloatArray>()
        share().call { model ->
            Native.embed(model, request) { bytes ->
                caller.ensureActive()
                val values = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).asFloatBuffer()
                rows += FloatArray(values.remaining()).also { values.get(it) }
            }
        }
        return rows
    }

    /** Give a [path] of documents to follow, a [file] to keep the index in, or both. A [name] is for `rag`. */
    suspend fun index(
        path: String? = null,
        file: String? = null,
        encoding: String? = null,
        name: String? = null,
    ): Index {
        val options = encode {
            put("path", path)
            put("file", file)
            put("encoding", encoding)
            put("name", name)
        }
        val model = share()
        return model.call { Index(Handle(Native.indexOpen(it, options), Native::indexFree, model)) }
    }

    private suspend fun transcribe(audio: Audio, options: SpeechOptions, emit: (Segment) -> Unit): Transcript =
        share().use { model ->
            // Assigned within the call, so that it is freed even if a cancellation drops the call's value.
            var source: Handle? = null
            try {
                checkNotNull(model.parent).share().call { source = Handle(audio.open(it), Native::audioFree, null) }
                checkNotNull(source).share().call(Native::audioCancel) { address ->
                    decode(Native.transcribe(model.address, address, encodeOptions(options)) { emit(decode(it)) })
                }
            } finally {
                source?.close()
            }
        }
}

private fun Audio.open(runtime: Long): Long = when (this) {
    is Audio.File -> Native.audioOpen(runtime, encode { put("file", path) })
    is Audio.Samples -> Native.audioFromSamples(runtime, values)
    is Audio.Pcm -> Native.audioFromPcm(runtime, bytes, encodeOptions(format))
}
