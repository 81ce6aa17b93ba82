package nopal

import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.put

/**
 * The backends, their threads, and the store of models. `onEvent` is called from any thread, and may use Nopal only to
 * cancel and to close.
 */
class Runtime private constructor(private val listener: Listener, options: RuntimeOptions) :
    Resource(createRuntime(options, listener)) {
    constructor(options: RuntimeOptions = RuntimeOptions(), onEvent: (Event) -> Unit = {}) :
        this(Listener(onEvent), options)

    fun backends(): List<Backend> = share().use { decode<Backends>(Native.backends(it.address)).backends }

    /** Opens a .cact file. A GGUF file, a folder or a hub id is converted first, once, which may take minutes. */
    suspend fun open(name: String, context: Int? = null, draftModel: String? = null): Model =
        model(context, draftModel) { runtime, options -> Native.modelOpen(runtime, name.toC(), options) }

    /** Opens a .cact file that begins at [offset], such as an uncompressed asset. The descriptor may then be closed. */
    suspend fun open(descriptor: Int, offset: Long, context: Int? = null): Model =
        model(context, null) { runtime, options -> Native.modelOpenDescriptor(runtime, descriptor, offset, options) }

    /** [format] is "txt", "srt" or "vtt". To format in parts, pass each result's `nextCue` as the next [firstCue]. */
    fun formatTranscript(
        segments: List<Segment>,
        format: String,
        summary: String? = null,
        firstCue: Int? = null,
    ): FormattedTranscript {
        val request = encode {
            put("segments", json.encodeToJsonElement(segments))
            put("format", format)
            put("summary", summary)
            put("first_cue", firstCue)
        }
        return decode(share().use { Native.formatTranscript(it.address, request) })
    }

    /** The key for hand-offs, in place of the environment's. */
    fun setCloudKey(key: String?) = share().use { Native.setCloudKey(it.address, key?.toC()) }

    /** Later hand-offs go through [transport], such as [SystemHttp]. Null brings back the library's own. */
    fun setCloudTransport(transport: CloudTransport?) = share().use {
        listener.transport = transport ?: listener.transport
        Native.setCloudTransport(it.address, if (transport == null) 0 else checkNotNull(it.parent).address)
    }

    /** For a memory warning: gives back what every model, session and index can, also during an answer. */
    fun trim(dropCache: Boolean = false) =
        share().use { Native.runtimeTrim(it.address, encode { put("drop_cache", dropCache) }) }

    /** Stops every call in progress. */
    fun cancel() = share().use { Native.runtimeCancel(it.address) }

    private suspend fun model(context: Int?, draftModel: String?, open: (Long, ByteArray) -> Long): Model {
        val options = encode {
            put("context", context)
            put("draft_model", draftModel)
        }
        val runtime = share()
        return runtime.call { Model(Handle(open(it, options), Native::modelFree, runtime)) }
    }
}

private fun createRuntime(options: RuntimeOptions, receiver: Listener): Handle =
    Handle(Native.listenerCreate(receiver), Native::listenerFree, null).use { listener ->
        Handle(Native.runtimeCreate(listener.address, encodeOptions(options)), Native::runtimeFree, listener)
    }
