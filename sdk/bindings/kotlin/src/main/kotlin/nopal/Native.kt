package nopal

internal fun interface Receiver {
    fun receive(bytes: ByteArray)
}

/** The C API, through jni/nopal_jni.cpp. */
internal object Native {
    init {
        System.loadLibrary("nopal_jni")
    }

    @JvmStatic
    fun fail(status: Int, message: ByteArray): Unit =
        throw NopalException(Status.entries.getOrElse(status - 1) { Status.INTERNAL_ERROR }, message.decodeToString())

    external fun listenerCreate(receiver: Receiver): Long
    external fun listenerFree(listener: Long)

    external fun runtimeCreate(listener: Long, options: ByteArray): Long
    external fun setCloudKey(runtime: Long, key: ByteArray?)
    external fun setCloudTransport(runtime: Long, listener: Long)
    external fun cloudReceive(receive: Long, exchange: Long, status: Int, headers: ByteArray, body: ByteArray): Boolean
    external fun backends(runtime: Long): ByteArray
    external fun runtimeTrim(runtime: Long, options: ByteArray)
    external fun runtimeCancel(runtime: Long)
    external fun runtimeFree(runtime: Long)

    external fun modelOpen(runtime: Long, name: ByteArray, options: ByteArray): Long
    external fun modelOpenDescriptor(runtime: Long, descriptor: Int, offset: Long, options: ByteArray): Long
    external fun inspect(model: Long): ByteArray
    external fun plan(model: Long): ByteArray
    external fun tokenize(model: Long, request: ByteArray): ByteArray
    external fun embed(model: Long, request: ByteArray, receiver: Receiver)
    external fun modelFree(model: Long)

    external fun sessionCreate(model: Long): Long
    external fun complete(session: Long, request: ByteArray, receiver: Receiver): ByteArray
    external fun completeEvents(session: Long, request: ByteArray, receiver: Receiver): ByteArray
    external fun sessionTrim(session: Long, options: ByteArray)
    external fun sessionSave(session: Long, path: ByteArray)
    external fun sessionRestore(session: Long, path: ByteArray)
    external fun sessionCancel(session: Long)
    external fun sessionFree(session: Long)

    external fun audioOpen(runtime: Long, options: ByteArray): Long
    external fun audioFromSamples(runtime: Long, samples: FloatArray): Long
    external fun audioFromPcm(runtime: Long, bytes: ByteArray, format: ByteArray): Long
    external fun transcribe(model: Long, audio: Long, request: ByteArray, receiver: Receiver): ByteArray
    external fun formatTranscript(runtime: Long, request: ByteArray): ByteArray
    external fun audioCancel(audio: Long)
    external fun audioFree(audio: Long)

    external fun streamCreate(model: Long, options: ByteArray): Long
    external fun streamFeed(stream: Long, samples: FloatArray): ByteArray
    external fun streamFeedPcm(stream: Long, bytes: ByteArray, format: ByteArray): ByteArray
    external fun streamFlush(stream: Long): ByteArray
    external fun streamCancel(stream: Long)
    external fun streamFree(stream: Long)

    external fun indexOpen(model: Long, options: ByteArray): Long
    external fun indexSync(index: Long, request: ByteArray): ByteArray
    external fun indexAdd(index: Long, request: ByteArray): ByteArray
    external fun indexDelete(index: Long, request: ByteArray): ByteArray
    external fun indexQuery(index: Long, request: ByteArray): ByteArray
    external fun indexFree(index: Long)
}
