// The functions of nopal.Native. Text crosses as bytes, because JNI's strings are not quite UTF-8.
#include <jni.h>
#include <nopal/retrieval.h>
#include <nopal/router.h>
#include <nopal/speech.h>

#include <cstring>

#define NATIVE(type, name, ...) \
  extern "C" JNIEXPORT type Java_nopal_Native_##name([[maybe_unused]] JNIEnv* env, jobject, __VA_ARGS__)

namespace {

JavaVM* machine = nullptr;
jclass native_class = nullptr;
jmethodID fail_method = nullptr, receive_method = nullptr, post_method = nullptr;

// A pointer as Kotlin holds it. It becomes whichever type a function asks for.
struct Address {
  jlong value;

  template <class Handle>
  operator Handle*() const {
    return reinterpret_cast<Handle*>(value);  // NOLINT(performance-no-int-to-ptr): Java has no pointers
  }
};

// The contents of an array, which may be null, until the end of the statement. Kotlin ends each text with a NUL.
template <class Array, class Element, auto kGet, auto kRelease>
class Elements {
 public:
  Elements(JNIEnv* env, Array array)
      : env_(env), array_(array), elements_(array != nullptr ? (env->*kGet)(array, nullptr) : nullptr) {}
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;
  ~Elements() {
    if (elements_ != nullptr) (env_->*kRelease)(array_, elements_, JNI_ABORT);
  }

  operator const Element*() const { return reinterpret_cast<const Element*>(elements_); }

 private:
  JNIEnv* env_;
  Array array_;
  decltype((env_->*kGet)(array_, nullptr)) elements_;
};

using Text = Elements<jbyteArray, char, &JNIEnv::GetByteArrayElements, &JNIEnv::ReleaseByteArrayElements>;
using Samples = Elements<jfloatArray, float, &JNIEnv::GetFloatArrayElements, &JNIEnv::ReleaseFloatArrayElements>;

// Null if an exception is pending.
jbyteArray to_java(JNIEnv* env, const void* bytes, size_t size) {
  jbyteArray array = env->ExceptionCheck() ? nullptr : env->NewByteArray(static_cast<jsize>(size));
  if (array != nullptr) env->SetByteArrayRegion(array, 0, static_cast<jsize>(size), static_cast<const jbyte*>(bytes));
  return array;
}

void check(JNIEnv* env, nopal_status status) {
  if (status == NOPAL_OK) return;
  if (jbyteArray message = to_java(env, nopal_last_error(), std::strlen(nopal_last_error()))) {
    env->CallStaticVoidMethod(native_class, fail_method, status, message);
  }
}

// For the functions that end in a new handle.
template <class Handle>
jlong create(JNIEnv* env, auto function, const auto&... arguments) {
  Handle* handle = nullptr;
  check(env, function(arguments..., &handle));
  return reinterpret_cast<jlong>(handle);
}

// For those that end in a result.
jbyteArray ask(JNIEnv* env, auto function, const auto&... arguments) {
  nopal_result* result = Address{create<nopal_result>(env, function, arguments...)};
  jbyteArray json = to_java(env, nopal_result_json(result), std::strlen(nopal_result_json(result)));
  nopal_result_free(result);
  return json;
}

// A receiver's exception cancels the call, and is thrown when that returns.
int pass(JNIEnv* env, void* receiver, const void* bytes, size_t size) {
  jbyteArray array = to_java(env, bytes, size);
  if (array == nullptr) return 1;
  env->CallVoidMethod(static_cast<jobject>(receiver), receive_method, array);
  const bool threw = env->ExceptionCheck();
  env->DeleteLocalRef(array);
  return threw;
}

// Null on a thread that the library started.
JNIEnv* current_env() {
  void* env = nullptr;
  machine->GetEnv(&env, JNI_VERSION_1_6);
  return static_cast<JNIEnv*>(env);
}

int pass_text(void* receiver, const char* text, size_t size) { return pass(current_env(), receiver, text, size); }

int pass_json(void* receiver, const char* json) { return pass_text(receiver, json, std::strlen(json)); }

int pass_rows(void* receiver, const float* values, size_t rows, size_t width) {
  for (size_t row = 0; row < rows; ++row) {
    if (pass(current_env(), receiver, values + row * width, width * sizeof(float)) != 0) return 1;
  }
  return 0;
}

// For the callbacks that may come on a thread that the library started.
void on_any_thread(auto work) {
  JNIEnv* env = current_env();
  const bool is_foreign = env == nullptr;
  // Android declares a JNIEnv** where other systems have a void**.
  if (is_foreign && machine->AttachCurrentThread(Address{reinterpret_cast<jlong>(&env)}, nullptr) != JNI_OK) return;
  if (!env->ExceptionCheck()) {
    work(env);
    // Its exception has no caller to go to, so it is logged and cleared.
    if (env->ExceptionCheck()) env->ExceptionDescribe();
  }
  if (is_foreign) machine->DetachCurrentThread();
}

void pass_event(void* receiver, const char* event) {
  on_any_thread([&](JNIEnv* env) { pass(env, receiver, event, std::strlen(event)); });
}

int post(void* listener, const char* request, const void* body, size_t size, nopal_cloud_receiver receive,
         void* exchange) {
  bool is_sent = false;
  on_any_thread([&](JNIEnv* env) {
    jbyteArray head = to_java(env, request, std::strlen(request)), bytes = to_java(env, body, size);
    if (bytes != nullptr) {
      is_sent = env->CallBooleanMethod(static_cast<jobject>(listener), post_method, head, bytes,
                                       reinterpret_cast<jlong>(receive), reinterpret_cast<jlong>(exchange));
    }
    env->DeleteLocalRef(head);
    env->DeleteLocalRef(bytes);
  });
  return is_sent ? 0 : 1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): JNI chooses the names

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* loader, void* /*reserved*/) {
  machine = loader;
  JNIEnv* env = current_env();
  native_class = static_cast<jclass>(env->NewGlobalRef(env->FindClass("nopal/Native")));
  fail_method = env->GetStaticMethodID(native_class, "fail", "(I[B)V");
  receive_method = env->GetMethodID(env->FindClass("nopal/Receiver"), "receive", "([B)V");
  post_method = env->GetMethodID(env->FindClass("nopal/Listener"), "post", "([B[BJJ)Z");
  return JNI_VERSION_1_6;
}

NATIVE(jlong, listenerCreate, jobject receiver) { return reinterpret_cast<jlong>(env->NewGlobalRef(receiver)); }
NATIVE(void, listenerFree, jlong listener) { env->DeleteGlobalRef(Address{listener}); }

NATIVE(jlong, runtimeCreate, jlong listener, jbyteArray options) {
  return create<nopal_runtime>(env, nopal_runtime_create, Text(env, options), pass_event, Address{listener});
}
NATIVE(void, setCloudKey, jlong runtime, jbyteArray key) {
  check(env, nopal_set_cloud_key(Address{runtime}, Text(env, key)));
}
NATIVE(void, setCloudTransport, jlong runtime, jlong listener) {
  check(env, nopal_set_cloud_transport(Address{runtime}, listener != 0 ? post : nullptr, Address{listener}));
}
NATIVE(jboolean, cloudReceive, jlong receive, jlong exchange, jint status, jbyteArray headers, jbyteArray body) {
  const size_t size = env->GetArrayLength(body);
  const nopal_cloud_receiver function = Address{receive};
  return function(Address{exchange}, status, Text(env, headers), Text(env, body), size) == 0;
}
NATIVE(jbyteArray, backends, jlong runtime) { return ask(env, nopal_backends, Address{runtime}, nullptr); }
NATIVE(void, runtimeTrim, jlong runtime, jbyteArray options) {
  check(env, nopal_runtime_trim(Address{runtime}, Text(env, options)));
}
NATIVE(void, runtimeCancel, jlong runtime) { nopal_runtime_cancel(Address{runtime}); }
NATIVE(void, runtimeFree, jlong runtime) { nopal_runtime_free(Address{runtime}); }

NATIVE(jlong, modelOpen, jlong runtime, jbyteArray name, jbyteArray options) {
  return create<nopal_model>(env, nopal_model_open, Address{runtime}, Text(env, name), Text(env, options));
}
NATIVE(jlong, modelOpenDescriptor, jlong runtime, jint descriptor, jlong offset, jbyteArray options) {
  return create<nopal_model>(env, nopal_model_open_descriptor, Address{runtime}, descriptor, offset,
                             Text(env, options));
}
NATIVE(jbyteArray, inspect, jlong model) { return ask(env, nopal_inspect, Address{model}, nullptr); }
NATIVE(jbyteArray, plan, jlong model) { return ask(env, nopal_plan, Address{model}, nullptr); }
NATIVE(jbyteArray, tokenize, jlong model, jbyteArray request) {
  return ask(env, nopal_tokenize, Address{model}, Text(env, request));
}
NATIVE(void, embed, jlong model, jbyteArray request, jobject receiver) {
  check(env, nopal_embed(Address{model}, Text(env, request), pass_rows, receiver, nullptr));
}
NATIVE(void, modelFree, jlong model) { nopal_model_free(Address{model}); }

NATIVE(jlong, sessionCreate, jlong model) {
  return create<nopal_session>(env, nopal_session_create, Address{model}, nullptr);
}
NATIVE(jbyteArray, complete, jlong session, jbyteArray request, jobject receiver) {
  return ask(env, nopal_complete, Address{session}, Text(env, request), pass_text, receiver);
}
NATIVE(jbyteArray, completeEvents, jlong session, jbyteArray request, jobject receiver) {
  return ask(env, nopal_complete_events, Address{session}, Text(env, request), pass_json, receiver);
}
NATIVE(void, sessionTrim, jlong session, jbyteArray options) {
  check(env, nopal_session_trim(Address{session}, Text(env, options)));
}
NATIVE(void, sessionSave, jlong session, jbyteArray path) {
  check(env, nopal_session_save(Address{session}, Text(env, path)));
}
NATIVE(void, sessionRestore, jlong session, jbyteArray path) {
  check(env, nopal_session_restore(Address{session}, Text(env, path)));
}
NATIVE(void, sessionCancel, jlong session) { nopal_session_cancel(Address{session}); }
NATIVE(void, sessionFree, jlong session) { nopal_session_free(Address{session}); }

NATIVE(jlong, audioOpen, jlong runtime, jbyteArray options) {
  return create<nopal_audio>(env, nopal_audio_open, Address{runtime}, Text(env, options));
}
NATIVE(jlong, audioFromSamples, jlong runtime, jfloatArray samples) {
  const size_t count = env->GetArrayLength(samples);
  return create<nopal_audio>(env, nopal_audio_from_samples, Address{runtime}, Samples(env, samples), count);
}
NATIVE(jlong, audioFromPcm, jlong runtime, jbyteArray bytes, jbyteArray format) {
  const size_t size = env->GetArrayLength(bytes);
  return create<nopal_audio>(env, nopal_audio_from_pcm, Address{runtime}, Text(env, bytes), size, Text(env, format));
}
NATIVE(jbyteArray, transcribe, jlong model, jlong audio, jbyteArray request, jobject receiver) {
  return ask(env, nopal_transcribe, Address{model}, Address{audio}, Text(env, request), pass_json, receiver);
}
NATIVE(jbyteArray, formatTranscript, jlong runtime, jbyteArray request) {
  return ask(env, nopal_format_transcript, Address{runtime}, Text(env, request));
}
NATIVE(void, audioCancel, jlong audio) { nopal_audio_cancel(Address{audio}); }
NATIVE(void, audioFree, jlong audio) { nopal_audio_free(Address{audio}); }

NATIVE(jlong, streamCreate, jlong model, jbyteArray options) {
  return create<nopal_stream>(env, nopal_stream_create, Address{model}, Text(env, options));
}
NATIVE(jbyteArray, streamFeed, jlong stream, jfloatArray samples) {
  const size_t count = env->GetArrayLength(samples);
  return ask(env, nopal_stream_feed, Address{stream}, Samples(env, samples), count);
}
NATIVE(jbyteArray, streamFeedPcm, jlong stream, jbyteArray bytes, jbyteArray format) {
  const size_t size = env->GetArrayLength(bytes);
  return ask(env, nopal_stream_feed_pcm, Address{stream}, Text(env, bytes), size, Text(env, format));
}
NATIVE(jbyteArray, streamFlush, jlong stream) { return ask(env, nopal_stream_flush, Address{stream}); }
NATIVE(void, streamCancel, jlong stream) { nopal_stream_cancel(Address{stream}); }
NATIVE(void, streamFree, jlong stream) { nopal_stream_free(Address{stream}); }

NATIVE(jlong, indexOpen, jlong model, jbyteArray options) {
  return create<nopal_index>(env, nopal_index_open, Address{model}, Text(env, options));
}
NATIVE(jbyteArray, indexSync, jlong index, jbyteArray request) {
  return ask(env, nopal_index_sync, Address{index}, Text(env, request));
}
NATIVE(jbyteArray, indexAdd, jlong index, jbyteArray request) {
  return ask(env, nopal_index_add, Address{index}, Text(env, request));
}
NATIVE(jbyteArray, indexDelete, jlong index, jbyteArray request) {
  return ask(env, nopal_index_delete, Address{index}, Text(env, request));
}
NATIVE(jbyteArray, indexQuery, jlong index, jbyteArray request) {
  return ask(env, nopal_index_query, Address{index}, Text(env, request));
}
NATIVE(void, indexFree, jlong index) { nopal_index_free(Address{index}); }

// NOLINTEND(readability-identifier-naming)
