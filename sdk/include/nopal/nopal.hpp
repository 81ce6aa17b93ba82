// Nopal for C++17: the C API with handles that free themselves, and exceptions. The rules of nopal.h hold here too.
//
// Requests and results are JSON text, and those of answers and speech are structs too. A copy of an object shares its
// handle. An exception from a callback cancels the call, and is then thrown by it. `cancel()` is safe from any thread,
// a callback or a signal handler. `get()` gives the handle to the C API.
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
#include <locale>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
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

// ---- Typed requests and results. Each field is the C API's key of its name, and takes its default if unset.

// Lists a struct's fields, in order, for `to_json` and `from_json`.
#define NOPAL_KEYS(...)                              \
  static constexpr const char* kKeys = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }    \
  auto fields() const { return std::tie(__VA_ARGS__); }

// Any JSON value, such as a schema.
struct JsonText {
  std::string text;
};

// Bytes that the caller lends for a call.
struct Bytes {
  const void* data = nullptr;
  std::size_t size = 0;
};

// Give a `path`, or `pixels` with their `format` and size.
struct ImagePart {
  std::optional<std::string> path, detail;
  std::optional<Bytes> pixels;
  std::optional<std::string> format;  // "rgb", "rgba", "bgra", "nv21" or "nv12"
  std::optional<int> width, height, stride, rotation;
  NOPAL_KEYS(path, detail, pixels, format, width, height, stride, rotation)
};

struct FunctionCall {
  std::string name;
  JsonText arguments;
  std::optional<std::string> id;
  std::optional<JsonText> extra_content;
  NOPAL_KEYS(name, arguments, id, extra_content)
};

struct Message {
  std::string role, content;
  std::vector<ImagePart> images = {};  // which come before the text
  std::vector<FunctionCall> tool_calls = {};
  std::optional<std::string> tool_call_id = {};
};

// Give either the whole conversation as `messages`, or a `prompt` of plain text to continue.
struct CompletionRequest {
  std::vector<Message> messages;
  std::optional<std::string> prompt, suffix;
  std::vector<std::string> stop;
  std::optional<int> max_tokens, top_k, logprobs, max_tools;
  std::optional<std::uint64_t> seed;
  std::optional<double> temperature, top_p, min_p, repetition_penalty, frequency_penalty, presence_penalty;
  std::optional<bool> thinking, stop_repetition, draft, parallel_tool_calls, strict, show_schema,
      continue_final_message, truncate;
  std::optional<JsonText> schema, tools, tool_choice, rag, logit_bias, router;
  NOPAL_KEYS(messages, prompt, suffix, stop, max_tokens, top_k, logprobs, max_tools, seed, temperature, top_p, min_p,
             repetition_penalty, frequency_penalty, presence_penalty, thinking, stop_repetition, draft,
             parallel_tool_calls, strict, show_schema, continue_final_message, truncate, schema, tools, tool_choice,
             rag, logit_bias, router)
};

struct Chunk {
  std::string source, heading, content, location;
  double score = 0;
  NOPAL_KEYS(source, heading, content, location, score)
};

struct Completion {
  std::string response, finish_reason;
  std::vector<FunctionCall> function_calls;
  std::vector<Chunk> sources;
  std::optional<std::string> reasoning, stop_string, cloud_handoff_reason;
  std::optional<double> confidence, confidence_threshold;
  bool confidence_calibrated = false, cloud_handoff = false;
  int prefill_tokens = 0, cached_tokens = 0, decode_tokens = 0, drafted_tokens = 0, accepted_tokens = 0,
      forced_tokens = 0, dropped_messages = 0;
  double time_to_first_token_ms = 0, total_time_ms = 0, prefill_tps = 0, decode_tps = 0, ram_usage_mb = 0,
         ram_private_mb = 0;
  std::vector<std::string> backends, dropped_tools;
  std::optional<std::uint64_t> seed;
  std::optional<JsonText> logprobs, recoveries;
  NOPAL_KEYS(response, finish_reason, function_calls, sources, reasoning, stop_string, cloud_handoff_reason, confidence,
             confidence_threshold, confidence_calibrated, cloud_handoff, prefill_tokens, cached_tokens, decode_tokens,
             drafted_tokens, accepted_tokens, forced_tokens, dropped_messages, time_to_first_token_ms, total_time_ms,
             prefill_tps, decode_tps, ram_usage_mb, ram_private_mb, backends, dropped_tools, seed, logprobs, recoveries)
};

struct PcmFormat {
  std::optional<std::string> type;  // "int16" or "float32"
  std::optional<int> sample_rate, channels;
  NOPAL_KEYS(type, sample_rate, channels)
};

struct TranscriptionRequest {
  std::optional<std::string> language, vocabulary;
  std::optional<bool> translate, word_timestamps, speakers;
  std::optional<int> beam_size;
  std::optional<JsonText> router;
  std::optional<int> speaker_count;
  std::optional<std::string> speaker_model;
  NOPAL_KEYS(language, vocabulary, translate, word_timestamps, speakers, beam_size, router, speaker_count,
             speaker_model)
};

struct Word {
  double start = 0, end = 0, confidence = 0;
  std::string text;
  NOPAL_KEYS(start, end, confidence, text)
};

struct Segment {
  double start = 0, end = 0, confidence = 0;
  std::string text;
  bool cloud_handoff = false;
  std::optional<std::string> language;
  std::optional<int> speaker;
  std::vector<Word> words;
  NOPAL_KEYS(start, end, confidence, text, cloud_handoff, language, speaker, words)
};

struct Transcript {
  std::string text, finish_reason;
  std::optional<std::string> language;
  double duration = 0;
  std::vector<Segment> segments;
  NOPAL_KEYS(text, finish_reason, language, duration, segments)
};

struct Caption {
  std::string confirmed, pending;
  std::optional<std::string> language;
  double audio_time = 0;
  std::vector<Word> words;
  std::vector<Segment> segments;
  NOPAL_KEYS(confirmed, pending, language, audio_time, words, segments)
};

#undef NOPAL_KEYS

namespace detail {

// The items of a JSON list, or an object's keys and values in turn, each as JSON.
inline std::vector<std::string> parts_of(std::string_view json) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    const std::size_t start = i;
    if (c == '"') {
      for (++i; i < json.size() && json[i] != '"'; ++i) i += json[i] == '\\' ? 1 : 0;
    }
    if (c == ']' || c == '}') --depth;
    if (depth == 1 && (c == ',' || c == ':')) {
      parts.emplace_back();
    } else if (depth > 0 && static_cast<unsigned char>(c) > ' ') {
      parts.back() += json.substr(start, i + 1 - start);
    }
    if (c == '[' || c == '{') ++depth;
  }
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

// A JSON object's values by their keys, both as JSON.
inline std::map<std::string, std::string> members_of(std::string_view json) {
  const std::vector<std::string> parts = parts_of(json);
  std::map<std::string, std::string> members;
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) members[parts[i]] = parts[i + 1];
  return members;
}

inline void append_item(std::string& items, const std::string& item) { items += (items.empty() ? "" : ", ") + item; }

template <class Type, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

// Calls visit(key as JSON, field) for each field.
template <class Struct, class Visit>
void each_field(Struct& object, Visit visit) {
  std::istringstream keys(Struct::kKeys);
  const auto next = [&](auto& field) {
    std::string key;
    std::getline(keys >> std::ws, key, ',');
    visit(nopal::quote(key), field);
  };
  std::apply([&](auto&... fields) { (next(fields), ...); }, object.fields());
}

inline std::string base64(Bytes bytes) {
  const auto* data = static_cast<const unsigned char*>(bytes.data);
  std::string text;
  for (std::size_t at = 0; at < bytes.size; at += 3) {
    unsigned group = 0;
    for (std::size_t i = at; i < at + 3; ++i) group = group << 8 | (i < bytes.size ? data[i] : 0);
    for (unsigned i = 0; i < 4; ++i) {
      const char* digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
      text += at + i <= bytes.size ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text;
}

// The library writes only control characters as \u.
inline std::string unquote(std::string_view json) {
  std::string text;
  for (std::size_t i = 1; i + 1 < json.size(); ++i) {
    if (json[i] != '\\') {
      text += json[i];
    } else if (json[++i] == 'u') {
      text += static_cast<char>(std::stoi(std::string(json.substr(i + 1, 4)), nullptr, 16));
      i += 4;
    } else {
      const std::size_t place = std::string_view("bfnrt").find(json[i]);
      text += place == std::string_view::npos ? json[i] : "\b\f\n\r\t"[place];
    }
  }
  return text;
}

}  // namespace detail

// Any of the requests above, or one of their fields.
template <class Value>
std::string to_json(const Value& value) {
  std::string items;
  if constexpr (std::is_same_v<Value, JsonText>) {
    return value.text;
  } else if constexpr (std::is_same_v<Value, std::string>) {
    return nopal::quote(value);
  } else if constexpr (std::is_same_v<Value, Bytes>) {
    return '"' + detail::base64(value) + '"';
  } else if constexpr (std::is_arithmetic_v<Value>) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text.precision(17);
    text << std::boolalpha << value;
    return text.str();
  } else if constexpr (detail::kIs<Value, std::optional>) {
    return value ? nopal::to_json(*value) : "null";
  } else if constexpr (detail::kIs<Value, std::vector>) {
    for (const auto& item : value) detail::append_item(items, nopal::to_json(item));
    return value.empty() ? "null" : '[' + items + ']';
  } else if constexpr (std::is_same_v<Value, Message>) {
    for (const ImagePart& image : value.images)
      items += R"({"type": "image", )" + nopal::to_json(image).substr(1) + ", ";
    const std::string text = nopal::quote(value.content);
    items = R"("role": )" + nopal::quote(value.role) + R"(, "content": )" +
            (items.empty() ? text : '[' + items + R"({"type": "text", "text": )" + text + "}]");
    if (!value.tool_calls.empty()) items += R"(, "tool_calls": )" + nopal::to_json(value.tool_calls);
    return '{' + items + R"(, "tool_call_id": )" + nopal::to_json(value.tool_call_id) + '}';
  } else {
    detail::each_field(value, [&](const std::string& key, const auto& field) {
      detail::append_item(items, key + ": " + nopal::to_json(field));
    });
    return '{' + items + '}';
  }
}

// Any of the results above, or one of their fields, from JSON that the library wrote.
template <class Value>
Value from_json(std::string_view json) {
  Value value{};
  if (json == "null") return value;
  if constexpr (std::is_same_v<Value, JsonText>) {
    value.text = json;
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = detail::unquote(json);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    std::istringstream text{std::string(json)};
    text.imbue(std::locale::classic());
    text >> std::boolalpha >> value;
  } else if constexpr (detail::kIs<Value, std::optional>) {
    value = from_json<typename Value::value_type>(json);
  } else if constexpr (detail::kIs<Value, std::vector>) {
    for (const std::string& item : detail::parts_of(json)) value.push_back(from_json<typename Value::value_type>(item));
  } else {
    const auto members = detail::members_of(json);
    detail::each_field(value, [&](const std::string& key, auto& field) {
      if (members.count(key) != 0) field = from_json<std::decay_t<decltype(field)>>(members.at(key));
    });
  }
  return value;
}

// ---- Handles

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
  void relay_cloud_requests() const { detail::check(nopal_relay_cloud_requests(get())); }
  static void relay_cloud_reply(const std::string& piece, std::string_view body = {}) {
    detail::check(nopal_relay_cloud_reply(piece.c_str(), body.data(), body.size()));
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
  Audio(const Runtime& runtime, Bytes pcm, const PcmFormat& format)
      : Owner(nopal_audio_free, nopal_audio_from_pcm, runtime.get(), pcm.data, pcm.size,
              nopal::to_json(format).c_str()) {}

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
  std::string compile(const std::string& request) const { return ask(nopal_compile, request); }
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
  Transcript transcribe(const Audio& audio, const TranscriptionRequest& request) const {
    return from_json<Transcript>(transcribe(audio, nopal::to_json(request)));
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
  Completion complete(const CompletionRequest& request, const OnText& on_text = {}) const {
    return from_json<Completion>(complete(nopal::to_json(request), on_text));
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
  Caption feed(Bytes pcm, const PcmFormat& format) const {
    return from_json<Caption>(
        detail::ask(nopal_stream_feed_pcm, get(), pcm.data, pcm.size, nopal::to_json(format).c_str()));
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
