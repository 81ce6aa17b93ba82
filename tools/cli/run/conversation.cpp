#include "tools/cli/run/conversation.h"

#include <set>
#include <utility>

namespace nopal::cli {

Conversation::Conversation(Invocation& invocation, const Json& settings)
    : invocation_(invocation),
      settings_(settings),
      session_(own(nopal_session_free, nopal_session_create, invocation.model(), nullptr)) {}

Json Conversation::answer(const char* key, const Json& value) {
  Json request = settings_;
  request[key] = value;
  return result_of([&](nopal_result** result) {
    const nopal_status status = nopal_complete(session_.get(), dump_json(request).c_str(),
                                               invocation_.has("json") ? nullptr : on_text, this, result);
    relay_.rethrow();
    if (std::exchange(line_is_open_, false)) invocation_.console.write("\n");
    invocation_.console.end_progress();
    return status;
  });
}

int Conversation::on_text(void* user, const char* text, std::size_t size) {
  auto& self = *static_cast<Conversation*>(user);
  self.line_is_open_ = text[size - 1] != '\n';
  return self.relay_.attempt([&] { self.invocation_.console.write({text, size}); });
}

void Conversation::finish(const Json& completion) {
  Console& console = invocation_.console;
  if (invocation_.has("json")) return console.write(dump_json(completion) + "\n");
  for (const Json& call : completion["function_calls"]) console.write(dump_json(call) + "\n");

  const bool was_handed_off = completion["cloud_handoff"] == true;
  if (completion["finish_reason"] == "length") {
    if (!was_handed_off && completion["decode_tokens"] != invocation_.arguments.value("max_tokens", 0)) {
      console.note("nopal: warning: the answer was cut short, because the context is full");
    } else if (invocation_.has("schema") || invocation_.has("tools") ||
               completion["response"].get<std::string>().empty()) {
      console.note("nopal: warning: the answer was cut short by the token limit");
    }
  }
  if (const Json& reason = completion["cloud_handoff_reason"]; was_handed_off) {
    console.note(
        fmt::format("nopal: the cloud model answered ({})", reason.is_string() ? reason.get<std::string>() : ""));
  }
  std::set<std::string> sources;
  for (const Json& passage : completion["sources"]) {
    const std::string source = passage.value("source", "");
    if (sources.insert(source).second) console.note("Source: " + source);
  }
}

}  // namespace nopal::cli
