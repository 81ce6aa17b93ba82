// What goes into a call. Properties are the C API's keys in camel case, and `extra` takes those that have none.
package nopal

import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonObjectBuilder
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.put
import kotlinx.serialization.json.putJsonObject
import java.util.Base64

/** [cores] is "performance", "all", or a list of their numbers. [pluginLibraries] are those in the app's package. */
@Serializable
data class RuntimeOptions(
    val threads: Int? = null,
    val backend: String? = null,
    val config: String? = null,
    val home: String? = null,
    val pluginLibraries: List<String>? = null,
    val extra: JsonObject? = null,
    val cores: JsonElement? = null,
    val lowPower: Boolean? = null,
)

/** [content] is a string, or a list of parts. */
@Serializable
data class Message(
    val role: String,
    val content: JsonElement? = null,
    val toolCalls: List<FunctionCall>? = null,
    val toolCallId: String? = null,
) {
    constructor(role: String, text: String) : this(role, JsonPrimitive(text))

    constructor(role: String, parts: List<Part>) : this(role, JsonArray(parts.map { it.json }))
}

/** A part of a message's content. */
class Part private constructor(build: JsonObjectBuilder.() -> Unit) {
    internal val json = buildJsonObject(build)

    companion object {
        fun text(text: String) = Part {
            put("type", "text")
            put("text", text)
        }

        /** Takes the bytes of a JPEG, PNG, WebP or GIF file. A phone's build can only pass those on to the cloud. */
        fun image(file: ByteArray) = Part {
            put("type", "image_url")
            put("image_url", "data:;base64," + Base64.getEncoder().encodeToString(file))
        }

        /**
         * [format] is "rgb", "rgba", "bgra", "nv21" or "nv12". [stride] is the bytes from one row to the next, and
         * [rotation] the degrees clockwise that turn it upright.
         */
        fun pixels(bytes: ByteArray, format: String, width: Int, height: Int, stride: Int = 0, rotation: Int = 0) =
            Part {
                put("type", "image")
                put("pixels", Base64.getEncoder().encodeToString(bytes))
                put("format", format)
                put("width", width)
                put("height", height)
                put("stride", stride)
                put("rotation", rotation)
            }

        /** For a model that hears, or for the cloud. */
        fun recording(pcm: Audio.Pcm) = Part {
            put("type", "input_audio")
            putJsonObject("input_audio") {
                put("pcm", Base64.getEncoder().encodeToString(pcm.bytes))
                put("type", pcm.format.type)
                put("sample_rate", pcm.format.sampleRate)
                put("channels", pcm.format.channels)
            }
        }
    }
}

/** Has either the whole conversation as [messages], or a [prompt] of plain text to continue. */
@Serializable
data class Request(
    val messages: List<Message>? = null,
    val prompt: String? = null,
    val maxTokens: Int? = null,
    val stop: List<String>? = null,
    val temperature: Double? = null,
    val topK: Int? = null,
    val topP: Double? = null,
    val minP: Double? = null,
    val repetitionPenalty: Double? = null,
    val seed: Long? = null,
    val schema: JsonObject? = null,
    val tools: List<JsonObject>? = null,
    val toolChoice: JsonElement? = null,
    val thinking: Boolean? = null,
    val rag: JsonObject? = null,
    val frequencyPenalty: Double? = null,
    val presencePenalty: Double? = null,
    val logitBias: JsonObject? = null,
    val stopRepetition: Boolean? = null,
    val logprobs: Int? = null,
    val draft: Boolean? = null,
    val parallelToolCalls: Boolean? = null,
    val maxTools: Int? = null,
    val strict: Boolean? = null,
    val showSchema: Boolean? = null,
    val continueFinalMessage: Boolean? = null,
    val suffix: String? = null,
    val truncate: Boolean? = null,
    val router: JsonObject? = null,
    val extra: JsonObject? = null,
)

/** Live captions take only [language], [translate], [vocabulary] and [step]. Recordings take all but [step]. */
@Serializable
data class SpeechOptions(
    val language: String? = null,
    val translate: Boolean? = null,
    val vocabulary: String? = null,
    val wordTimestamps: Boolean? = null,
    val step: Double? = null,
    val extra: JsonObject? = null,
    val beamSize: Int? = null,
    val speakers: Boolean? = null,
    val speakerCount: Int? = null,
    val speakerModel: String? = null,
    val checkpoint: String? = null,
)

sealed interface Audio {
    class File(val path: String) : Audio

    /** Mono, from -1 to 1, at 16 kHz. */
    class Samples(val values: FloatArray) : Audio

    /** Whole frames of interleaved samples, as a device gives them. */
    class Pcm(val bytes: ByteArray, val format: PcmFormat = PcmFormat()) : Audio
}

/** [type] is "int16" or "float32". */
@Serializable
data class PcmFormat(val sampleRate: Int = 16000, val channels: Int = 1, val type: String = "int16")
