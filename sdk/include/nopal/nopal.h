/* Nopal: language, speech, vision and embedding models on the device. docs/api.md lists the keys of all its JSON.
 *
 * Text is UTF-8. Options and requests are JSON objects: NULL means {}, a null value means the default, and an unknown
 * key is refused. The library copies what it keeps. Results are JSON objects too, and later versions may add keys.
 *
 * A call that fails returns a status, sets its output to NULL, and leaves a line in nopal_last_error. Nothing aborts,
 * prints or throws, and the network is used only for a hub id that is not yet on this machine, and for a cloud that the
 * owner has configured. A NULL handle is an error, except that freeing or cancelling it does nothing. A `result` may be
 * NULL if it is not wanted.
 *
 * Handles may be freed in any order, and from a callback: each keeps alive what it needs. A handle must not be freed
 * while another thread may be passing it to a call. Any number of threads may use a runtime or a model at once. */
#ifndef NOPAL_NOPAL_H
#define NOPAL_NOPAL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define NOPAL_API __attribute__((visibility("default")))
#else
#define NOPAL_API
#endif

typedef struct nopal_runtime nopal_runtime; /* the backends, their threads, and the store of models */
typedef struct nopal_model nopal_model;     /* one mapped file, read-only */
typedef struct nopal_session nopal_session; /* one conversation's cache */
typedef struct nopal_result nopal_result;

/* Later versions may add statuses; all but NOPAL_OK are failures. */
typedef int32_t nopal_status;
enum {
  NOPAL_OK = 0,
  NOPAL_INVALID_ARGUMENT = 1,
  NOPAL_NOT_FOUND = 2,
  NOPAL_BAD_FILE = 3,
  NOPAL_UNSUPPORTED = 4,
  NOPAL_TOO_LONG = 5,
  NOPAL_IO_FAILED = 6,
  NOPAL_NETWORK_FAILED = 7,
  NOPAL_BACKEND_FAILED = 8,
  NOPAL_OUT_OF_MEMORY = 9,
  NOPAL_CANCELLED = 10,
  NOPAL_BUSY = 11, /* the session is in another call, or other calls leave no room in the memory budget */
  NOPAL_INTERNAL_ERROR = 12
};

/* Such as "0.1.0". A constant. */
NOPAL_API const char* nopal_version(void);

/* Why the latest failed call on this thread failed, or "". Valid until another fails on this thread. */
NOPAL_API const char* nopal_last_error(void);

/* Valid until the result is freed. "" for NULL. */
NOPAL_API const char* nopal_result_json(const nopal_result* result);
NOPAL_API void nopal_result_free(nopal_result* result);

/* ---- Runtimes --------------------------------------------------------------------------------------------------- */

/* Gets {"type": "warning", "message"} and {"type": "progress", "stage", "done", "total"}; ignore other types. Calls
 * come from any thread, one at a time, and never after nopal_runtime_free; a call's progress comes on the thread that
 * made it. `event` lasts for the call. Of this API, the callback may use only the functions that cancel and free. */
typedef void (*nopal_event_callback)(void* user, const char* event);

struct npl_plugin; /* see nopal/plugin.h */

/* For a plugin that is linked into the app: every runtime created afterwards tries it before any file. `entry` is its
 * nopal_plugin_entry, under whatever name it was compiled with. Registering it again does nothing. */
NOPAL_API nopal_status nopal_register_plugin(const struct npl_plugin* (*entry)(void));

/* Finds and opens the backends. If `on_event` is NULL, the latest events are kept for nopal_take_events. */
NOPAL_API nopal_status nopal_runtime_create(const char* options, nopal_event_callback on_event, void* user,
                                            nopal_runtime** runtime);
/* Stops every call in progress on the runtime, its models and their sessions, at its next step. Later calls are not
 * affected. Safe from any thread, a callback or a signal handler. */
NOPAL_API void nopal_runtime_cancel(nopal_runtime* runtime);
/* For the system's memory warning: gives back the scratch memory and mapped pages of every model, session and index,
 * and with {"drop_cache": true} the caches of idle sessions. Safe from any thread, also during an answer, which goes on
 * unchanged. It does not wait for a call to end. */
NOPAL_API nopal_status nopal_runtime_trim(nopal_runtime* runtime, const char* options);
NOPAL_API void nopal_runtime_free(nopal_runtime* runtime);

/* Checks a runtime's options and the configuration file that they name, and says what they mean. It opens no plugin. */
NOPAL_API nopal_status nopal_read_configuration(const char* options, nopal_result** result);
/* Fills the home with the conversions, compiled programs, calibrations and indexes that the configuration needs. */
NOPAL_API nopal_status nopal_prepare(nopal_runtime* runtime, const char* request, nopal_result** result);

/* The events since the last such call, for an app that cannot be called on other threads. It does not wait. */
NOPAL_API nopal_status nopal_take_events(nopal_runtime* runtime, const char* request, nopal_result** result);

/* Every plugin file that was looked at, whether it is usable and how it has fared, and the memory in use. */
NOPAL_API nopal_status nopal_backends(nopal_runtime* runtime, const char* request, nopal_result** result);

/* The store. Other threads and processes may use it at the same time. */
NOPAL_API nopal_status nopal_download(nopal_runtime* runtime, const char* request, nopal_result** result);
NOPAL_API nopal_status nopal_list(nopal_runtime* runtime, const char* request, nopal_result** result);
NOPAL_API nopal_status nopal_remove(nopal_runtime* runtime, const char* request, nopal_result** result);

/* Writes a .cact file, whole or not at all. */
NOPAL_API nopal_status nopal_convert(nopal_runtime* runtime, const char* request, nopal_result** result);
/* Replaces the store's quick conversion of a model with a thorough one. Its saved sessions then no longer open. */
NOPAL_API nopal_status nopal_optimize(nopal_runtime* runtime, const char* request, nopal_result** result);
/* Checks every byte of a .cact file. NOPAL_BAD_FILE names what is damaged. */
NOPAL_API nopal_status nopal_verify(nopal_runtime* runtime, const char* request, nopal_result** result);

/* ---- Models ----------------------------------------------------------------------------------------------------- */

/* `name` is a name from the configuration, a .cact file, a GGUF file, a folder in Hugging Face's layout, or a hub id.
 * What is not yet a .cact file on this machine is downloaded and converted once, unless the option "convert" is false.
 * The file must not be written to while it is open. The model is placed on backends by the first call that needs them.
 */
NOPAL_API nopal_status nopal_model_open(nopal_runtime* runtime, const char* name, const char* options,
                                        nopal_model** model);
/* The .cact file that starts at `offset`, a multiple of 4, as in an app's package. The caller may then close the
 * descriptor. */
NOPAL_API nopal_status nopal_model_open_descriptor(nopal_runtime* runtime, int descriptor, uint64_t offset,
                                                   const char* options, nopal_model** model);
/* A .cact file in memory that is aligned to 8 bytes. It is not copied, so it must stay as it is until the model and all
 * that was made from it are freed. Every such call checks every byte. */
NOPAL_API nopal_status nopal_model_open_memory(nopal_runtime* runtime, const void* bytes, size_t size,
                                               const char* options, nopal_model** model);
NOPAL_API void nopal_model_free(nopal_model* model);

/* The file: its family, size, quality and tensors. */
NOPAL_API nopal_status nopal_inspect(nopal_model* model, const char* request, nopal_result** result);
/* Which backend runs each layer, and why. */
NOPAL_API nopal_status nopal_plan(nopal_model* model, const char* request, nopal_result** result);
/* Writes what its accelerators compile to a file, which the runtime option "compiled" loads. */
NOPAL_API nopal_status nopal_compile(nopal_model* model, const char* request, nopal_result** result);
NOPAL_API nopal_status nopal_tokenize(nopal_model* model, const char* request, nopal_result** result);
/* The prompt that the model's chat template makes of some messages. */
NOPAL_API nopal_status nopal_template(nopal_model* model, const char* request, nopal_result** result);
NOPAL_API nopal_status nopal_benchmark(nopal_model* model, const char* request, nopal_result** result);

/* Gets a row of `width` logits for each token, in order, on the calling thread. They last for the call. Anything but 0
 * cancels. */
typedef int (*nopal_logits_callback)(void* user, const float* logits, size_t rows, size_t width);

/* The perplexity of some tokens. `on_logits` may be NULL. */
NOPAL_API nopal_status nopal_score(nopal_model* model, const char* request, nopal_logits_callback on_logits, void* user,
                                   nopal_result** result);

/* ---- Sessions --------------------------------------------------------------------------------------------------- */

/* A session takes one call at a time, from any thread. Sessions of one model run at once, and share its weights. On the
 * CPU their steps are taken together, which changes no answer. */
NOPAL_API nopal_status nopal_session_create(nopal_model* model, const char* options, nopal_session** session);
/* As nopal_runtime_cancel, for this session alone. It stays usable. */
NOPAL_API void nopal_session_cancel(nopal_session* session);
/* For memory pressure: gives back scratch memory and the model's mapped pages. The next request just works. */
NOPAL_API nopal_status nopal_session_trim(nopal_session* session, const char* options);
/* Writes the session's cache to a file, whole or not at all. The conversation can be read from it. */
NOPAL_API nopal_status nopal_session_save(nopal_session* session, const char* path);
/* Takes the cache of a saved session of the same model, so that a request which continues its conversation reads only
 * what is new. */
NOPAL_API nopal_status nopal_session_restore(nopal_session* session, const char* path);
NOPAL_API void nopal_session_free(nopal_session* session);

/* Gets the answer as it grows, in whole characters, on the calling thread. `text` lasts for the call, and is not
 * NUL-terminated. Anything but 0 cancels. A `size` of 0 takes back all the text so far, and comes only to a request
 * that asks for retraction (docs/router.md). */
typedef int (*nopal_text_callback)(void* user, const char* text, size_t size);

/* Answers a request, which holds the whole conversation. The start that it shares with the one before is not computed
 * again. A cancelled answer is NOPAL_OK, with the text so far and the finish_reason "cancelled"; but while documents
 * are indexed or an image is encoded there is no answer yet, and it is NOPAL_CANCELLED. `on_text` may be NULL. If the
 * router's policy lets the cloud answer, text is held back until it is known which answer stands. */
NOPAL_API nopal_status nopal_complete(nopal_session* session, const char* request, nopal_text_callback on_text,
                                      void* user, nopal_result** result);

/* Gets an event of the answer as a JSON object, on the calling thread: {"type": "text", "text"}, and likewise the types
 * "reasoning", "tool_call", "logprobs", "retraction" and "warning". Ignore other types. `event` lasts for the call.
 * Anything but 0 cancels. */
typedef int (*nopal_completion_callback)(void* user, const char* event);

/* As nopal_complete, but streams all that the answer holds. `on_event` may be NULL. */
NOPAL_API nopal_status nopal_complete_events(nopal_session* session, const char* request,
                                             nopal_completion_callback on_event, void* user, nopal_result** result);

/* The options of a completion request, with their types, ranges, defaults and help, and the keys of its result. */
NOPAL_API nopal_status nopal_describe_completion(const char* request, nopal_result** result);

#ifdef __cplusplus
}
#endif

#endif
