// Nopal for C++17: the C API with handles that free themselves, and exceptions. The rules of nopal.h hold here too.
//
// Requests and results are JSON text. A copy of an object shares its handle. An exception from a callback cancels the
// call, and is then thrown by it. `cancel()` is safe from any thread, a callback or a signal handler. `get()` gives the
// handle to the C API.
#ifndef NOPAL_NOPAL_HPP
#define NOPAL_NOPAL_HPP

#include <nopal/graph.h>
#include <nopal/nopal.h>
#include <nopal/retrieval.h>
#include <nopal/router.h>
#include <nopal/speech.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nopal {

class Exception : public std::runtime_error {
 public:
  Exception(nopal_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  nopal_status status() const noexcept { return status_; }

 private:
  nopal_status status_;
};

// Text as a JSON string, for a request.
inline std::string quote(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      json.append("\\u00").append({"01"[c / 16], "0123456789abcdef"[c % 16]});
    } else {
      json.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
    }
  }
  return json + '"';
}

// Rows of floats that the library lends.
struct Matrix {
  const float* values = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
};

using OnText = std::function<void(std::string_view)>;
using OnMatrix = std::function<void(const Matrix&)>;

namespace detail {

inline void check(nopal_status status) {
  if (status != NOPAL_OK) throw Exception(status, nopal_last_error());
}

// Calls a function whose last argument is the place for its result.
template <class Function, class... Arguments>
std::string ask(Function function, Arguments... arguments) {
  nopal_result* result = nullptr;
  check(function(arguments..., &result));
  const std::unique_ptr<nopal_result, void (*)(nopal_result*)> owner(result, nopal_result_free);
  return nopal_result_json(result);
}

// Likewise, with a callback before it. `entry` is one of the functions below, which pass values to `callback`.
template <class Callback>
struct Relay {
  const Callback& callback;
  std::exception_ptr failure = nullptr;

  template <class Function, class Entry, class... Arguments>
  std::string ask(Function function, Entry entry, Arguments... arguments) {
    std::string result;
    try {
      result = detail::ask(function, arguments..., callback ? entry : nullptr, this);
    } catch (const Exception&) {
      if (!failure) throw;
    }
    if (failure) std::rethrow_exception(failure);
    return result;
  }

  template <class Value>
  static int pass(void* user, const Value& value) noexcept {
    Relay& self = *static_cast<Relay*>(user);
    try {
      if (!self.failure) self.callback(value);
    } catch (...) {
      self.failure = std::current_exception();
    }
    return self.failure ? 1 : 0;
  }
};

inline int pass_text(void* user, const char* text, std::size_t size) {
  return Relay<OnText>::pass(user, std::string_view(text, size));
}
inline int pass_json(void* user, const char* json) { return Relay<OnText>::pass(user, std::string_view(json)); }
inline int pass_matrix(void* user, const float* values, std::size_t rows, std::size_t width) {
  return Relay<OnMatrix>::pass(user, Matrix{values, rows, width});
}

template <class Handle>
class Owner {
 public:
  Handle* get() const noexcept { return handle_.get(); }

 protected:
  template <class Free, class Create, class... Arguments>
  Owner(Free free, Create create, Arguments... arguments) {
    Handle* handle = nullptr;
    check(create(arguments..., &handle));
    handle_.reset(handle, std::move(free));
  }

  template <class Function>
  std::string ask(Function function, const std::string& request) const {
    return detail::ask(function, get(), request.c_str());
  }

 private:
  std::shared_ptr<Handle> handle_;
};

}  // namespace detail

inline const char* version() noexcept { return nopal_version(); }
inline std::string describe_completion() { return detail::ask(nopal_describe_completion, "{}"); }
inline std::string read_configuration(const std::string& options = "{}") {
  return detail::ask(nopal_read_configuration, options.c_str());
}
inline void register_plugin(const npl_plugin* (*entry)()) { detail::check(nopal_register_plugin(entry)); }

class Runtime : public detail::Owner<nopal_runtime> {
 public:
  // `on_event` gets warnings and progress as JSON, from any thread. It must not throw.
  explicit Runtime(const std::string& options = "{}", OnText on_event = {})
      : Runtime(std::make_shared<OnText>(std::move(on_event)), options) {}

  void cancel() const noexcept { nopal_runtime_cancel(get()); }
  void trim(const std::string& options = "{}") const { detail::check(nopal_runtime_trim(get(), options.c_str())); }
  std::string prepare(const std::string& request = "{}") const { return ask(nopal_prepare, request); }
  std::string take_events(const std::string& request = "{}") const { return ask(nopal_take_events, request); }
  std::string backends(const std::string& request = "{}") const { return ask(nopal_backends, request); }
  std::string download(const std::string& request) const { return ask(nopal_download, request); }
  std::string list(const std::string& request = "{}") const { return ask(nopal_list, request); }
  std::string remove(const std::string& request) const { return ask(nopal_remove, request); }
  std::string convert(const std::string& request) const { return ask(nopal_convert, request); }
  std::string optimize(const std::string& request) const { return ask(nopal_optimize, request); }
  std::string verify(const std::string& request) const { return ask(nopal_verify, request); }
  std::string format_transcript(const std::string& request) const { return ask(nopal_format_transcript, request); }
  void set_cloud_key(const char* key) const { detail::check(nopal_set_cloud_key(get(), key)); }
  void set_cloud_transport(nopal_cloud_transport transport, void* user) const {
    detail::check(nopal_set_cloud_transport(get(), transport, user));
  }

 private:
  // The deleter keeps the callback for as long as it may be called.
  Runtime(const std::shared_ptr<OnText>& on_event, const std::string& options)
      : Owner([on_event](nopal_runtime* runtime) { nopal_runtime_free(runtime); }, nopal_runtime_create,
              options.c_str(), *on_event ? pass_event : nullptr, on_event.get()) {}

  static void pass_event(void* user, const char* event) { (*static_cast<OnText*>(user))(event); }
};

class Audio : public detail::Owner<nopal_audio> {
 public:
  Audio(const Runtime& runtime, const std::string& options)
      : Owner(nopal_audio_free, nopal_audio_open, runtime.get(), options.c_str()) {}
  Audio(const Runtime& runtime, const float* samples, std::size_t count)
      : Owner(nopal_audio_free, nopal_audio_from_samples, runtime.get(), samples, count) {}

  void cancel() const noexcept { nopal_audio_cancel(get()); }
  // Replaces `samples` with the next ones, which may be none yet. False at the end.
  bool read(std::vector<float>& samples) const {
    const float* first = nullptr;
    std::size_t count = 0;
    detail::check(nopal_audio_read(get(), &first, &count));
    samples.assign(first, first + count);
    return first != nullptr;
  }
};

class Model : public detail::Owner<nopal_model> {
 public:
  Model(const Runtime& runtime, const std::string& name, const std::string& options = "{}")
      : Owner(nopal_model_free, nopal_model_open, runtime.get(), name.c_str(), options.c_str()) {}
  static Model from_descriptor(const Runtime& runtime, int descriptor, std::uint64_t offset = 0,
                               const std::string& options = "{}") {
    return {nopal_model_open_descriptor, runtime, descriptor, offset, options};
  }
  // The bytes are not copied.
  static Model from_memory(const Runtime& runtime, const void* bytes, std::size_t size,
                           const std::string& options = "{}") {
    return {nopal_model_open_memory, runtime, bytes, size, options};
  }

  std::string inspect(const std::string& request = "{}") const { return ask(nopal_inspect, request); }
  std::string plan(const std::string& request = "{}") const { return ask(nopal_plan, request); }
  std::string tokenize(const std::string& request) const { return ask(nopal_tokenize, request); }
  std::string render_template(const std::string& request) const { return ask(nopal_template, request); }
  std::string benchmark(const std::string& request = "{}") const { return ask(nopal_benchmark, request); }
  std::string calibrate(const std::string& request) const { return ask(nopal_calibrate, request); }
  std::string score(const std::string& request, const OnMatrix& on_logits = {}) const {
    return detail::Relay<OnMatrix>{on_logits}.ask(nopal_score, detail::pass_matrix, get(), request.c_str());
  }
  std::string embed(const std::string& request, const OnMatrix& on_embeddings) const {
    return detail::Relay<OnMatrix>{on_embeddings}.ask(nopal_embed, detail::pass_matrix, get(), request.c_str());
  }
  std::string rerank(const std::string& request) const { return ask(nopal_rerank, request); }
  std::string transcribe(const Audio& audio, const std::string& request = "{}", const OnText& on_segment = {}) const {
    return detail::Relay<OnText>{on_segment}.ask(nopal_transcribe, detail::pass_json, get(), audio.get(),
                                                 request.c_str());
  }

 private:
  template <class Open, class Source, class Number>
  Model(Open open, const Runtime& runtime, Source source, Number number, const std::string& options)
      : Owner(nopal_model_free, open, runtime.get(), source, number, options.c_str()) {}
};

class Session : public detail::Owner<nopal_session> {
 public:
  explicit Session(const Model& model, const std::string& options = "{}")
      : Owner(nopal_session_free, nopal_session_create, model.get(), options.c_str()) {}

  void cancel() const noexcept { nopal_session_cancel(get()); }
  void trim(const std::string& options = "{}") const { detail::check(nopal_session_trim(get(), options.c_str())); }
  void save(const std::string& path) const { detail::check(nopal_session_save(get(), path.c_str())); }
  void restore(const std::string& path) const { detail::check(nopal_session_restore(get(), path.c_str())); }
  std::string complete(const std::string& request, const OnText& on_text = {}) const {
    return detail::Relay<OnText>{on_text}.ask(nopal_complete, detail::pass_text, get(), request.c_str());
  }
  std::string make_notes(const std::string& request) const { return ask(nopal_make_notes, request); }
  // `on_event` gets each event as JSON.
  std::string complete_events(const std::string& request, const OnText& on_event) const {
    return detail::Relay<OnText>{on_event}.ask(nopal_complete_events, detail::pass_json, get(), request.c_str());
  }
};

class Stream : public detail::Owner<nopal_stream> {
 public:
  explicit Stream(const Model& model, const std::string& options = "{}")
      : Owner(nopal_stream_free, nopal_stream_create, model.get(), options.c_str()) {}

  void cancel() const noexcept { nopal_stream_cancel(get()); }
  std::string feed(const float* samples, std::size_t count) const {
    return detail::ask(nopal_stream_feed, get(), samples, count);
  }
  std::string flush() const { return detail::ask(nopal_stream_flush, get()); }
};

class Index : public detail::Owner<nopal_index> {
 public:
  Index(const Model& model, const std::string& options)
      : Owner(nopal_index_free, nopal_index_open, model.get(), options.c_str()) {}

  std::string sync(const std::string& request = "{}") const { return ask(nopal_index_sync, request); }
  std::string add(const std::string& request) const { return ask(nopal_index_add, request); }
  std::string remove(const std::string& request) const { return ask(nopal_index_delete, request); }
  std::string query(const std::string& request) const { return ask(nopal_index_query, request); }
};

class Graph : public detail::Owner<nopal_graph> {
 public:
  explicit Graph(const Runtime& runtime, const std::string& options = "{}")
      : Owner(nopal_graph_free, nopal_graph_create, runtime.get(), options.c_str()) {}

  void add(const std::string& tensor) const { detail::check(nopal_graph_add(get(), tensor.c_str())); }
  void bind(const std::string& name, const void* data, std::size_t size) const {
    detail::check(nopal_graph_bind(get(), name.c_str(), data, size));
  }
  std::string execute(const std::string& request = "{}") const { return ask(nopal_graph_execute, request); }
  Matrix output(const std::string& name) const {
    Matrix matrix;
    detail::check(nopal_graph_output(get(), name.c_str(), &matrix.values, &matrix.rows, &matrix.width));
    return matrix;
  }
  void reset(const std::string& options = "{}") const { detail::check(nopal_graph_reset(get(), options.c_str())); }
};

}  // namespace nopal

#endif
