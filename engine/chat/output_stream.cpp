#include "engine/chat/output_stream.h"

#include <utility>

#include "text/grammar/values.h"

namespace nopal::engine {

OutputStream::OutputStream(const ChatListener& listener, bool retracts, CallContext& call)
    : listener_(listener), retracts_(retracts), call_(call) {
  if (listener_) call_.on_warning = [this](std::string_view message) { send(Warning{std::string(message)}); };
}

void OutputStream::write_sources(std::span<const Passage> passages) {
  if (listener_ && !passages.empty()) send(Sources{passages});
}

OutputStream::Id OutputStream::begin(bool is_provisional, std::function<bool(const ChatEvent&)> is_accepted) {
  is_accepted_ = std::move(is_accepted);
  holds_back_ = is_provisional && !retracts_;
  held_ = {};
  return ++latest_;
}

void OutputStream::release() {
  if (!std::exchange(holds_back_, false)) return;
  auto watcher = std::exchange(is_accepted_, nullptr);
  write_whole(held_);
  is_accepted_ = std::move(watcher);
}

void OutputStream::hold(const ChatEvent& event) {
  if (const auto* delta = std::get_if<TextDelta>(&event)) held_.response += delta->text;
  if (const auto* delta = std::get_if<ReasoningDelta>(&event)) held_.reasoning += delta->text;
  if (const auto* token = std::get_if<TokenLogprobs>(&event))
    (held_.logprobs ? *held_.logprobs : held_.logprobs.emplace()).push_back(*token);
}

void OutputStream::write(const ChatEvent& event) {
  if (is_accepted_ && is_accepted_(event)) release();
  if (!listener_) return;
  if (holds_back_) return hold(event);
  if (shown_ != latest_) retract();
  shown_ = latest_;
  send(event);
}

void OutputStream::write(std::span<const chat::ToolCall> calls) {
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string arguments = grammar::spaced_text(calls[i].arguments);
    write(chat::ToolCallDelta{i, &calls[i], arguments});
  }
}

void OutputStream::settle(Id answer, const ChatResult& result) {
  if (shown_ == answer) return;
  retract();
  begin(false);
  write_whole(result);
}

void OutputStream::write_whole(const ChatResult& result) {
  for (const TokenLogprobs& token : result.logprobs.value_or(std::vector<TokenLogprobs>())) write(token);
  if (!result.reasoning.empty()) write(ReasoningDelta{result.reasoning});
  if (!result.response.empty()) write(TextDelta{result.response});
  write(result.calls);
}

void OutputStream::retract() {
  if (std::exchange(shown_, kNone) != kNone) send(Retraction{});
}

}  // namespace nopal::engine
