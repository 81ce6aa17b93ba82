package nopal

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.async
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.channelFlow
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.serialization.ExperimentalSerializationApi
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonNamingStrategy
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonObjectBuilder
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.encodeToJsonElement
import kotlinx.serialization.json.jsonObject

@OptIn(ExperimentalSerializationApi::class)
internal val json = Json {
    ignoreUnknownKeys = true
    namingStrategy = JsonNamingStrategy.SnakeCase
}

internal fun String.toC(): ByteArray {
    require('\u0000' !in this) { "a name cannot hold a NUL character" }
    return "$this\u0000".encodeToByteArray()
}

internal fun encode(build: JsonObjectBuilder.() -> Unit) = buildJsonObject(build).toString().toC()

/** The keys of `extra` join the others. */
internal inline fun <reified T> encodeOptions(options: T): ByteArray {
    val keys = json.encodeToJsonElement(options).jsonObject
    return JsonObject(keys - "extra" + keys["extra"]?.jsonObject.orEmpty()).toString().toC()
}

internal inline fun <reified T> decode(bytes: ByteArray): T = json.decodeFromString(bytes.decodeToString())

/** Runs [work] where it may block, and closes this share. A cancelled coroutine waits until the work has stopped. */
internal suspend fun <T> Handle.call(cancel: (Long) -> Unit = {}, work: (Long) -> T): T = use {
    coroutineScope {
        val outcome = async(Dispatchers.IO) { runCatching { work(address) } }
        try {
            outcome.await().getOrThrow()
        } finally {
            // A cancellation that comes before the call has begun is lost, so it is repeated.
            while (!outcome.isCompleted) {
                cancel(address)
                withContext(NonCancellable) { withTimeoutOrNull(10) { outcome.join() } }
            }
        }
    }
}

/** The model never waits for a slow collector. */
internal fun <T> pieces(work: suspend ((T) -> Unit) -> Unit): Flow<T> =
    channelFlow { work { trySend(it) } }.buffer(Channel.UNLIMITED)
