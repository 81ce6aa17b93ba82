package ai.nopal.example

import android.Manifest.permission.RECORD_AUDIO
import android.app.Activity
import android.content.pm.PackageManager.PERMISSION_GRANTED
import android.media.AudioFormat.CHANNEL_IN_MONO
import android.media.AudioFormat.ENCODING_PCM_16BIT
import android.media.AudioRecord
import android.media.MediaRecorder.AudioSource.VOICE_RECOGNITION
import android.os.Bundle
import android.util.Log
import android.widget.Button
import android.widget.EditText
import android.widget.LinearLayout
import android.widget.ScrollView
import android.widget.TextView
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import nopal.Audio
import nopal.Message
import nopal.NopalException
import nopal.PcmFormat
import nopal.Request
import nopal.Runtime
import nopal.Session
import nopal.openAsset

private const val SAMPLE_RATE = 48000

/** A chat and live captions, with the assets chat.cact and speech.cact. */
class MainActivity : Activity() {
    private val scope = MainScope()
    private val runtime by lazy { Runtime(this) { event -> event.message?.let { Log.w("Nopal", it) } } }
    private val output by lazy { TextView(this) }
    private var messages = listOf<Message>()
    private var session: Session? = null
    private var job: Job? = null

    override fun onCreate(state: Bundle?) {
        super.onCreate(state)
        val input = EditText(this)
        val layout = LinearLayout(this).apply { orientation = LinearLayout.VERTICAL }
        layout.addView(input)
        layout.addView(button("Ask") { ask(input.text.toString()) })
        layout.addView(button("Caption") { caption() })
        layout.addView(button("Stop") {})
        layout.addView(ScrollView(this).apply { addView(output) })
        setContentView(layout)
        output.text = runtime.backends().filter { it.available }.joinToString { "${it.name} (${it.description})" }
    }

    override fun onTrimMemory(level: Int) {
        super.onTrimMemory(level)
        runtime.trim(dropCache = level >= TRIM_MEMORY_BACKGROUND)
    }

    override fun onStop() {
        super.onStop()
        job?.cancel()
    }

    override fun onDestroy() {
        super.onDestroy()
        scope.cancel()
        session?.close()
        runtime.close()
    }

    /** Each button first stops what the last one began. */
    private fun button(label: String, work: suspend () -> Unit) = Button(this).apply {
        text = label
        setOnClickListener {
            val previous = job
            job = scope.launch {
                previous?.cancelAndJoin()
                try {
                    work()
                } catch (error: NopalException) {
                    output.text = error.message
                }
            }
        }
    }

    private suspend fun ask(question: String) {
        val chat = session ?: runtime.openAsset(this, "chat.cact").use { it.session() }.also { session = it }
        val asked = messages + Message("user", question)
        output.text = ""
        chat.stream(Request(asked)).collect(output::append)
        messages = asked + Message("assistant", output.text.toString())
    }

    private suspend fun caption() {
        if (checkSelfPermission(RECORD_AUDIO) != PERMISSION_GRANTED) return requestPermissions(arrayOf(RECORD_AUDIO), 0)
        runtime.openAsset(this, "speech.cact").use { it.captioner() }.use { captioner ->
            // It holds ten seconds, so nothing is lost while the model runs.
            val second = 2 * SAMPLE_RATE
            val recorder = AudioRecord(VOICE_RECOGNITION, SAMPLE_RATE, CHANNEL_IN_MONO, ENCODING_PCM_16BIT, 10 * second)
            val buffer = ByteArray(second / 2)
            var confirmed = ""
            try {
                recorder.startRecording()
                while (true) {
                    val size = withContext(Dispatchers.IO) { recorder.read(buffer, 0, buffer.size) }
                    if (size <= 0) break
                    val caption = captioner.feed(Audio.Pcm(buffer.copyOf(size), PcmFormat(SAMPLE_RATE)))
                    confirmed += caption.confirmed
                    output.text = confirmed + caption.pending
                }
            } finally {
                recorder.release()
            }
        }
    }
}
