package nopal

import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.jsonObject
import java.io.File
import java.io.IOException
import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** tests/sdk/bindings/conftest.py fills the folder NOPAL_FIXTURES with models, and with what the command makes of them. */
class ModelsTest {
    private val events = mutableListOf<Event>()
    private val runtime = Runtime(RuntimeOptions(threads = 1), events::add)
    private val endless = Request(prompt = "1, 2, 3, 4, 5, 6,", maxTokens = 2000)

    private fun fixture(name: String) = "${System.getenv("NOPAL_FIXTURES")}/$name"

    private fun floats(name: String): FloatArray {
        val values = ByteBuffer.wrap(File(fixture(name)).readBytes()).order(ByteOrder.nativeOrder()).asFloatBuffer()
        return FloatArray(values.remaining()).also { values.get(it) }
    }

    private fun parse(text: String) = Json.parseToJsonElement(text).jsonObject

    @Test
    fun anAnswerStreamsAndItsSessionIsSaved() = runBlocking {
        val (first, second) = runtime.open(fixture("language.cact")).use { it.session() to it.session() }
        val request = Request(listOf(Message("user", "Why is the sky blue?")), maxTokens = 8)
        lateinit var completion: Completion
        val pieces = first.stream(request) { completion = it }.toList()
        assertTrue(pieces.size > 1 && File(fixture("answer.txt")).readText().startsWith(completion.response))
        assertEquals(completion.response, pieces.joinToString(""))
        assertContains(completion.details, "decode_tps")

        first.save(fixture("kotlin.state"))
        second.restore(fixture("kotlin.state"))
        assertTrue(second.complete(request).cachedTokens > 0)
        second.trim(dropCache = true)
        assertEquals(0, second.complete(request).cachedTokens)
        runtime.trim(dropCache = true)
        assertEquals(0, second.complete(request).cachedTokens)

        val schema = """{"properties": {"zZ": {"const": "é🌵"}, "a": {"const": 1}}, "required": ["zZ", "a"]}"""
        val tools = listOf(parse("""{"name": "f", "parameters": $schema}"""))
        val call = request.copy(maxTokens = 40, tools = tools, toolChoice = JsonPrimitive("required"), logprobs = 2)
        val streamed = first.events(call) { completion = it }.toList()
        assertEquals("""{"zZ":"é🌵","a":1}""", completion.functionCalls[0].arguments.toString())
        assertEquals("""{"zZ": "é🌵", "a": 1}""", streamed.mapNotNull { it.arguments }.joinToString(""))
        assertEquals(completion.logprobs, streamed.mapNotNull { it.logprobs })
    }

    @Test
    fun eachWayOfCancellingLeavesTheSessionUsable() = runBlocking {
        val session = runtime.open(fixture("language.cact")).session()
        assertTrue(session.stream(endless).first().isNotEmpty())
        assertNull(withTimeoutOrNull(1) { session.complete(endless) })
        assertEquals(1, session.complete(endless.copy(maxTokens = 1)).decodeTokens)

        var reason = ""
        session.stream(endless) { reason = it.finishReason }.collect { session.cancel() }
        assertEquals("cancelled", reason)
    }

    @Test
    fun errorsHaveAStatusAndACause() = runBlocking<Unit> {
        val missing = assertFailsWith<NopalException> { runtime.open("./absent🌵.cact") }
        assertTrue(missing.status == Status.NOT_FOUND && "absent🌵.cact" in missing.message.orEmpty())
        assertEquals(Status.IO_FAILED, assertFailsWith<NopalException> { runtime.open(-1, 0) }.status)
        val session = runtime.open(fixture("language.cact"), context = 4).session()
        assertEquals(Status.TOO_LONG, assertFailsWith<NopalException> { session.stream(endless).toList() }.status)
        val unknown = assertFailsWith<NopalException> { session.complete(Request(extra = parse("""{"heat": 1}"""))) }
        assertContains(unknown.message.orEmpty(), "heat")
        session.close()
        session.close()
        assertFailsWith<IllegalStateException> { session.complete(endless) }
    }

    @Test
    fun aModelIsUnmappedWhenItIsClosedOrCollected() = runBlocking {
        val copy = File(fixture("embedding.cact")).copyTo(File(fixture("kotlin.cact")), overwrite = true)
        fun isMapped() = copy.name in File("/proc/self/maps").readText()
        runtime.open(copy.path).use { assertTrue(isMapped()) }
        assertTrue(!isMapped())

        suspend fun openAndForget() = runtime.open(copy.path).embed(listOf("Hi ".repeat(999)), truncate = true).size
        assertEquals(1, openAndForget())
        withTimeout(300_000) {
            while (isMapped()) {
                System.gc()
                delay(100)
            }
        }
    }

    @Test
    fun speechIsTranscribedAndCaptioned() = runBlocking {
        val (model, samples) = runtime.open(fixture("speech.cact")) to floats("speech.f32")
        val transcript = model.transcribe(Audio.File(fixture("speech.flac")), SpeechOptions(wordTimestamps = true))
        assertEquals(File(fixture("transcript.txt")).readText(), transcript.text)
        assertEquals(" began", transcript.segments[0].words[1].text)
        assertTrue(runtime.formatTranscript(transcript.segments, "srt").text.startsWith("1\n00:00:"))
        assertEquals(transcript.segments[0].text, model.segments(Audio.Samples(samples)).first().text)

        val captioner = model.captioner(SpeechOptions(step = 15.0))
        val captions = samples.asList().chunked(16000).map { captioner.feed(it.toFloatArray()) } + captioner.flush()
        assertContains(captions.joinToString("") { it.confirmed }, "confused complaint")
    }

    @Test
    fun textsAreEmbeddedAndFound() = runBlocking {
        val model = runtime.use { it.open(fixture("embedding.cact")) }
        assertContentEquals(floats("embedding.f32"), model.embed(listOf("Hi", "Un café 🌵"))[1])
        assertEquals(Event("progress", stage = "embedding", done = 2.0, total = 2.0), events.last())

        val index = model.index(path = fixture("transcript.txt"), file = fixture("kotlin.sqlite"))
        assertEquals(1, index.sync().totalChunks)
        assertEquals(1, index.add(mapOf("pets" to "The cat sleeps all day.")).updated)
        assertEquals(listOf("pets"), index.query("kitten", top = 1).map { it.source })
        assertEquals(1, index.query("kitten", sources = listOf("*.txt")).size)
        assertEquals(1, index.delete(listOf("pets")).removed)
    }

    @Test
    fun anAppFeedsPcmAndPixels() = runBlocking {
        fun bytes(name: String) = File(fixture(name)).readBytes()
        val (speech, pcm) = runtime.open(fixture("speech.cact")) to Audio.Pcm(bytes("speech.pcm"), PcmFormat(48000, 2))
        assertContains(speech.transcribe(pcm).text, "confused complaint")
        assertEquals(4.9, speech.captioner(SpeechOptions(step = 15.0)).feed(pcm).audioTime, 0.1)

        val model = runtime.open(fixture("vision.cact"))
        val images = listOf(Part.image(bytes("picture.png")), Part.pixels(bytes("picture.rgb"), "rgb", 20, 10, 0, 90))
        val (file, pixels) = images.map {
            val messages = listOf(Message("user", listOf(it, Part.text("What?"))))
            model.session().complete(Request(messages, maxTokens = 4, temperature = 0.0)).confidence!!
        }
        assertEquals(file, pixels)

        val cut = Message("user", listOf(Part.recording(Audio.Pcm(ByteArray(6), pcm.format))))
        val error = assertFailsWith<NopalException> { model.session().complete(Request(listOf(cut))) }
        assertContains(error.message!!, "6 bytes")
    }

    @Test
    fun aModelAndItsBackendsAreDescribed() = runBlocking {
        assertTrue(runtime.backends().any { it.name == "reference" && it.available })
        val model = runtime.open(fixture("language.cact"))
        assertEquals(listOf(19556, 905), model.tokenize("Hello world"))
        assertEquals(JsonPrimitive("llama"), model.inspect()["family"])
        assertContains(model.plan(), "decode")
    }

    @Test
    fun theCloudIsReachedThroughTheAppsHttp() = runBlocking {
        val runtime = Runtime(RuntimeOptions(config = fixture("cloud.toml"), lowPower = true))
        var attempts = 0
        runtime.setCloudTransport { request, body, receive ->
            if (++attempts == 1) throw IOException("no signal")
            SystemHttp.post(request, body, receive)
        }
        val completion = runtime.open(fixture("vision.cact")).session().complete(Request(listOf(Message("user", "Hi"))))
        assertEquals("Él dijo: sí." to 2, completion.response to attempts)
    }

    @Test
    fun aConversationRunsItsTools() = runBlocking {
        val tool = Tool("f", "", parse("""{"properties": {"z": {"const": 7}}, "required": ["z"]}""")) { "z${it["z"]}" }
        val options = Request(maxTokens = 40, temperature = 0.0, toolChoice = JsonPrimitive("required"))
        val chat = Conversation(runtime.open(fixture("language.cact")).session(), listOf(tool), options, maxTurns = 1)
        val answer = chat.ask("Call f")
        assertEquals(listOf(Message("tool", "z7"), Message("assistant", answer.response)), chat.messages.drop(2))
    }
}
