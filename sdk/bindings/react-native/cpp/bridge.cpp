#include "bridge.h"

#include <nopal/retrieval.h>
#include <nopal/router.h>
#include <nopal/speech.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace nopal::bridge {

struct Handle {
  // A runtime sends events only until it is freed, and needs its listener until then.
  std::shared_ptr<Handle> parent;
  std::shared_ptr<Listener> listener;
  std::variant<nopal_runtime*, nopal_model*, nopal_session*, nopal_audio*, nopal_stream*, nopal_index*> pointer;
  std::shared_ptr<void> owner;
};

namespace {

struct Failure : std::runtime_error {
  Failure(nopal_status status, const char* message) : std::runtime_error(message), status(status) {}
  nopal_status status;
};

// The value of a call that has none.
Value check(nopal_status status) {
  if (status != NOPAL_OK) throw Failure(status, nopal_last_error());
  return "null";
}

// A handle becomes the pointer that a function asks for, if it holds that kind.
struct Pointer {
  const Handle* handle;

  template <class Kind>
  operator Kind*() const {
    if (handle == nullptr) throw Failure(NOPAL_INVALID_ARGUMENT, "it is closed");
    return std::get<Kind*>(handle->pointer);
  }
};

struct Call {
  Pointer self() const { return {target.get()}; }
  Pointer parent() const { return {target ? target->parent.get() : nullptr}; }

  const char* text() const {
    const auto& text = std::get<std::string>(input);
    if (text.find('\0') != std::string::npos)
      throw Failure(NOPAL_INVALID_ARGUMENT, "a name cannot hold a NUL character");
    return text.c_str();
  }

  // For the functions that end in a new handle.
  template <class Kind>
  Value create(void (*free)(Kind*), auto function, auto... arguments) const {
    Kind* made = nullptr;
    check(function(arguments..., &made));
    return std::make_shared<Handle>(
        Handle{target, target ? nullptr : listener, made, std::shared_ptr<Kind>(made, free)});
  }

  std::shared_ptr<Handle> target;
  Value input;
  std::shared_ptr<Listener> listener;
};

// For the functions that end in a result.
Value ask(auto function, auto... arguments) {
  nopal_result* result = nullptr;
  check(function(arguments..., &result));
  return nopal_result_json(std::shared_ptr<nopal_result>(result, nopal_result_free).get());
}

int pass_text(void* listener, const char* text, size_t size) {
  (*static_cast<Listener*>(listener))(kPiece, std::string(text, size));
  return 0;
}

int pass_json(void* listener, const char* json) { return pass_text(listener, json, std::string_view(json).size()); }

void pass_event(void* listener, const char* json) { pass_json(listener, json); }

// The input is a line of options, and then the name.
Value open_model(const Call& call) {
  const std::string input = call.text(), options = input.substr(0, input.find('\n'));
  const std::string name = input.substr(options.size() + 1);
  return call.create(nopal_model_free, nopal_model_open, call.self(), name.c_str(), options.c_str());
}

// The input is a line of JSON, and then bytes.
Value with_bytes(const Call& call, auto function) {
  const auto& input = std::get<Bytes>(call.input);
  const std::string line(input.begin(), std::ranges::find(input, '\n'));
  const size_t start = std::min(line.size() + 1, input.size());
  return function(input.data() + start, input.size() - start, line.c_str());
}

Value embed(const Call& call) {
  Bytes kept;
  const auto keep = [](void* user, const float* values, size_t rows, size_t width) {
    auto& all = *static_cast<Bytes*>(user);
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values);
    all.insert(all.end(), bytes, bytes + rows * width * sizeof(float));
    return 0;
  };
  check(nopal_embed(call.self(), call.text(), keep, &kept, nullptr));
  return kept;
}

// Audio is made from the model that will transcribe it.
Value run(const std::string& name, const Call& call) {
  const Pointer self = call.self(), parent = call.parent();
  void* listener = call.listener.get();

  if (name == "runtime_create")
    return call.create(nopal_runtime_free, nopal_runtime_create, call.text(), pass_event, listener);
  if (name == "runtime_trim") return check(nopal_runtime_trim(self, call.text()));
  if (name == "set_cloud_key") return check(nopal_set_cloud_key(self, call.text()));
  if (name == "unset_cloud_key") return check(nopal_set_cloud_key(self, nullptr));
  if (name == "relay_cloud_requests") return check(nopal_relay_cloud_requests(self));
  if (name == "relay_cloud_reply") {
    return with_bytes(call, [](const void* body, size_t size, const char* piece) {
      return check(nopal_relay_cloud_reply(piece, body, size));
    });
  }
  if (name == "model_open") return open_model(call);
  if (name == "backends") return ask(nopal_backends, self, call.text());
  if (name == "inspect") return ask(nopal_inspect, self, call.text());
  if (name == "plan") return ask(nopal_plan, self, call.text());
  if (name == "tokenize") return ask(nopal_tokenize, self, call.text());
  if (name == "embed") return embed(call);

  if (name == "session_create") return call.create(nopal_session_free, nopal_session_create, self, call.text());
  if (name == "complete") return ask(nopal_complete, self, call.text(), pass_text, listener);
  if (name == "complete_events") return ask(nopal_complete_events, self, call.text(), pass_json, listener);
  if (name == "session_trim") return check(nopal_session_trim(self, call.text()));
  if (name == "session_save") return check(nopal_session_save(self, call.text()));
  if (name == "session_restore") return check(nopal_session_restore(self, call.text()));

  if (name == "audio_open") return call.create(nopal_audio_free, nopal_audio_open, parent, call.text());
  if (name == "audio_from_pcm") {
    return with_bytes(call,
                      [&](auto... pcm) { return call.create(nopal_audio_free, nopal_audio_from_pcm, parent, pcm...); });
  }
  if (name == "transcribe") return ask(nopal_transcribe, parent, self, call.text(), pass_json, listener);
  if (name == "format_transcript") return ask(nopal_format_transcript, self, call.text());
  if (name == "stream_create") return call.create(nopal_stream_free, nopal_stream_create, self, call.text());
  if (name == "stream_feed_pcm")
    return with_bytes(call, [&](auto... pcm) { return ask(nopal_stream_feed_pcm, self, pcm...); });
  if (name == "stream_flush") return ask(nopal_stream_flush, self);

  if (name == "index_open") return call.create(nopal_index_free, nopal_index_open, self, call.text());
  if (name == "index_sync") return ask(nopal_index_sync, self, call.text());
  if (name == "index_add") return ask(nopal_index_add, self, call.text());
  if (name == "index_delete") return ask(nopal_index_delete, self, call.text());
  if (name == "index_query") return ask(nopal_index_query, self, call.text());
  throw Failure(NOPAL_INVALID_ARGUMENT, "there is no such call");
}

std::pair<int, Value> outcome_of(const std::string& name, const Call& call) {
  try {
    return {NOPAL_OK, run(name, call)};
  } catch (const Failure& failure) {
    return {failure.status, failure.what()};
  } catch (const std::bad_variant_access&) {
    return {NOPAL_INVALID_ARGUMENT, "an argument is of the wrong type"};
  } catch (const std::exception& error) {
    return {NOPAL_INTERNAL_ERROR, error.what()};
  }
}

}  // namespace

void start(std::string name, std::shared_ptr<Handle> target, Value input, Listener listener) {
  Call call{std::move(target), std::move(input), std::make_shared<Listener>(std::move(listener))};
  std::thread([name = std::move(name), call = std::move(call)]() mutable {
    auto [status, value] = outcome_of(name, call);
    call.target.reset();  // so that the caller can free it as soon as it hears
    (*call.listener)(status, std::move(value));
  }).detach();
}

void cancel(const Handle& handle) {
  if (const auto* runtime = std::get_if<nopal_runtime*>(&handle.pointer)) nopal_runtime_cancel(*runtime);
  if (const auto* session = std::get_if<nopal_session*>(&handle.pointer)) nopal_session_cancel(*session);
  if (const auto* audio = std::get_if<nopal_audio*>(&handle.pointer)) nopal_audio_cancel(*audio);
  if (const auto* stream = std::get_if<nopal_stream*>(&handle.pointer)) nopal_stream_cancel(*stream);
}

}  // namespace nopal::bridge
