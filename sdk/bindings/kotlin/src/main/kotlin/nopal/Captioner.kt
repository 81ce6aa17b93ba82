package nopal

/** Live captions of one source. It takes one call at a time. */
class Captioner internal constructor(handle: Handle) : Resource(handle) {
    /** Takes mono samples, from -1 to 1, at 16 kHz. */
    suspend fun feed(samples: FloatArray): Caption =
        share().call(Native::streamCancel) { decode(Native.streamFeed(it, samples)) }

    suspend fun feed(pcm: Audio.Pcm): Caption =
        share().call(Native::streamCancel) { decode(Native.streamFeedPcm(it, pcm.bytes, encodeOptions(pcm.format))) }

    /** Stops the call in progress, as cancelling its coroutine does. What it has not confirmed is lost. */
    fun cancel() = share().use { Native.streamCancel(it.address) }

    /** Confirms all that is pending. */
    suspend fun flush(): Caption = share().call(Native::streamCancel) { decode(Native.streamFlush(it)) }
}
