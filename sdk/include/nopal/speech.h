/* Nopal: speech to text. The rules of nopal.h hold here too; docs/speech.md lists the keys of requests and results.
 *
 * Samples are mono, from -1 to 1, NOPAL_SAMPLE_RATE a second. Samples a little outside that range are clamped; floats
 * on an integer's scale are NOPAL_INVALID_ARGUMENT. Audio and streams each take one call at a time, from any thread. */
#ifndef NOPAL_SPEECH_H
#define NOPAL_SPEECH_H

#include <nopal/nopal.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NOPAL_SAMPLE_RATE 16000

typedef struct nopal_audio nopal_audio;   /* a recording or a microphone, read once from its start */
typedef struct nopal_stream nopal_stream; /* live captions of one source */

/* ---- Audio ------------------------------------------------------------------------------------------------------ */

/* `options` name a file, standard input or a microphone. A pipe's first bytes are waited for. */
NOPAL_API nopal_status nopal_audio_open(nopal_runtime* runtime, const char* options, nopal_audio** audio);
NOPAL_API nopal_status nopal_audio_from_samples(nopal_runtime* runtime, const float* samples, size_t count,
                                                nopal_audio** audio);
/* Copies `size` bytes of interleaved PCM, in the machine's byte order. `format` is {"type": "int16" or "float32",
 * "sample_rate", "channels"}, by default int16, NOPAL_SAMPLE_RATE and 1. Every build has it. */
NOPAL_API nopal_status nopal_audio_from_pcm(nopal_runtime* runtime, const void* bytes, size_t size, const char* format,
                                            nopal_audio** audio);
/* Gives the next samples, which last until the next call. It waits only for a moment, so `count` may be 0. At the end,
 * `samples` is NULL. */
NOPAL_API nopal_status nopal_audio_read(nopal_audio* audio, const float** samples, size_t* count);
/* As nopal_runtime_cancel, for the call that is using this audio. */
NOPAL_API void nopal_audio_cancel(nopal_audio* audio);
NOPAL_API void nopal_audio_free(nopal_audio* audio);

/* ---- Recordings ------------------------------------------------------------------------------------------------- */

/* Gets each segment as JSON, in order, on the calling thread. It lasts for the call. Anything but 0 cancels. */
typedef int (*nopal_segment_callback)(void* user, const char* segment);

/* Transcribes the rest of the audio. The result holds the segments only if `on_segment` is NULL. A cancelled
 * transcription is NOPAL_OK, with the text so far and the finish_reason "cancelled". */
NOPAL_API nopal_status nopal_transcribe(nopal_model* model, nopal_audio* audio, const char* request,
                                        nopal_segment_callback on_segment, void* user, nopal_result** result);

/* Writes segments, as nopal_transcribe gives them, as plain text or as SRT or VTT subtitles. */
NOPAL_API nopal_status nopal_format_transcript(nopal_runtime* runtime, const char* request, nopal_result** result);

/* Has the session's language model write notes on segments: a summary, decisions and action items. They never go to
 * the cloud. The call replaces what the session has cached. After nopal_session_cancel it is NOPAL_OK, with what was
 * finished and the finish_reason "cancelled". */
NOPAL_API nopal_status nopal_make_notes(nopal_session* session, const char* request, nopal_result** result);

/* ---- Live captions ---------------------------------------------------------------------------------------------- */

NOPAL_API nopal_status nopal_stream_create(nopal_model* model, const char* options, nopal_stream** stream);
/* Takes any number of samples, and gives the newly confirmed text and all that is pending. It runs the model when a
 * step is due, so call it from a thread that may wait, not from a device's callback. If it fails or is cancelled,
 * what was not confirmed is lost, and the stream goes on. */
NOPAL_API nopal_status nopal_stream_feed(nopal_stream* stream, const float* samples, size_t count,
                                         nopal_result** result);
/* As nopal_stream_feed, for whole frames of PCM as nopal_audio_from_pcm takes it. The format may change between calls,
 * as when a headset is plugged in. */
NOPAL_API nopal_status nopal_stream_feed_pcm(nopal_stream* stream, const void* bytes, size_t size, const char* format,
                                             nopal_result** result);
/* Confirms all that is pending, as a pause does. The stream stays usable. */
NOPAL_API nopal_status nopal_stream_flush(nopal_stream* stream, nopal_result** result);
/* As nopal_runtime_cancel, for this stream alone. */
NOPAL_API void nopal_stream_cancel(nopal_stream* stream);
NOPAL_API void nopal_stream_free(nopal_stream* stream);

#ifdef __cplusplus
}
#endif

#endif
