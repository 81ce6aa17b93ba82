// What comes out of a call. Properties are the C API's keys in camel case.
package nopal

import kotlinx.serialization.Serializable
import kotlinx.serialization.json.JsonObject

/** A "warning" has a [message], and "progress" has the rest. Ignore other types. */
@Serializable
data class Event(
    val type: String,
    val message: String? = null,
    val stage: String? = null,
    val done: Double? = null,
    val total: Double? = null,
)

/** [reason] says why it is not [available]. */
@Serializable
data class Backend(val name: String, val available: Boolean, val reason: String?, val description: String?)

@Serializable
internal class Backends(val backends: List<Backend>)

@Serializable
internal class Tokens(val ids: List<Int>)

/** [finishReason] is "stop", "tool_calls", "length", "repetition" or "cancelled". [details] has every key. */
@Serializable
data class Completion(
    val response: String,
    val finishReason: String,
    val functionCalls: List<FunctionCall>,
    val reasoning: String?,
    val sources: List<Chunk>,
    val confidence: Double?,
    val cloudHandoff: Boolean,
    val prefillTokens: Int,
    val cachedTokens: Int,
    val decodeTokens: Int,
    val draftedTokens: Int,
    val acceptedTokens: Int,
    val forcedTokens: Int,
    val stopString: String?,
    val droppedMessages: Int,
    val droppedTools: List<String>,
    val logprobs: List<TokenLogprobs>? = null,
    val seed: Long?,
    val confidenceCalibrated: Boolean,
    val confidenceThreshold: Double?,
    val cloudHandoffReason: String?,
    val timeToFirstTokenMs: Double,
    val totalTimeMs: Double,
    val prefillTps: Double,
    val decodeTps: Double,
    val ramUsageMb: Double,
    val ramPrivateMb: Double,
    val backends: List<String>,
    val recoveries: List<Recovery>,
    val details: JsonObject = JsonObject(emptyMap()),
)

/**
 * A piece of an answer in progress: "text", "reasoning", "tool_call", "logprobs", "sources", "retraction" or
 * "warning". Ignore other types. A call's first piece has its [name].
 */
@Serializable
data class CompletionEvent(
    val type: String,
    val text: String? = null,
    val index: Int? = null,
    val name: String? = null,
    val id: String? = null,
    val arguments: String? = null,
    val logprobs: TokenLogprobs? = null,
    val sources: List<Chunk>? = null,
    val message: String? = null,
)

@Serializable
data class TokenLogprobs(
    val token: String,
    val bytes: List<Int>,
    val logprob: Double,
    val topLogprobs: List<TokenLogprobs> = emptyList(),
)

@Serializable
data class Recovery(val backend: String, val reason: String)

@Serializable
data class FunctionCall(
    val name: String,
    val arguments: JsonObject,
    val id: String? = null,
    val extraContent: JsonObject? = null,
)

@Serializable
data class Transcript(
    val text: String,
    val language: String?,
    val duration: Double,
    val finishReason: String,
    val segments: List<Segment> = emptyList(),
    val gaps: List<Gap> = emptyList(),
)

@Serializable
data class Segment(
    val start: Double,
    val end: Double,
    val text: String,
    val confidence: Double,
    val cloudHandoff: Boolean,
    val words: List<Word> = emptyList(),
    val language: String? = null,
    val speaker: Int? = null,
)

/** A stretch that may be speech, and has no text. */
@Serializable
data class Gap(val start: Double, val end: Double)

@Serializable
data class Word(val start: Double, val end: Double, val text: String, val confidence: Double)

@Serializable
data class FormattedTranscript(val text: String, val nextCue: Int)

/** [confirmed] is new text that will not change, and [pending] is all that still may. */
@Serializable
data class Caption(
    val confirmed: String,
    val pending: String,
    val audioTime: Double,
    val language: String?,
    val words: List<Word> = emptyList(),
    val segments: List<Segment> = emptyList(),
    val gaps: List<Gap> = emptyList(),
)

@Serializable
data class Chunk(
    val source: String,
    val score: Double,
    val heading: String,
    val content: String,
    val location: String = "",
    val page: Int? = null,
    val row: Int? = null,
    val seconds: Int? = null,
    val date: String? = null,
)

@Serializable
data class IndexChanges(
    val updated: Int,
    val removed: Int,
    val skipped: List<String>,
    val embeddedChunks: Int,
    val totalChunks: Int,
)
