// The caller's stream of events. The router may try several answers, and the stream never mixes two of them.
#pragma once

#include "engine/chat/result.h"
#include "engine/runtime.h"

namespace nopal::engine {

class OutputStream {
 public:
  // Tells answers apart.
  using Id = int;

  // The listener may be empty. If the stream `retracts`, a provisional answer is sent at once and can be taken back.
  // Otherwise it is held back. The call's warnings are sent too, for as long as the stream lives.
  OutputStream(const ChatListener& listener, bool retracts, CallContext& call);
  OutputStream(const OutputStream&) = delete;
  OutputStream& operator=(const OutputStream&) = delete;
  ~OutputStream() { call_.on_warning = nullptr; }

  // They hold for every answer, so they are never held back.
  void write_sources(std::span<const Passage> passages);
  // `is_accepted` gets each part of this answer first. Once it returns true, what was held back is sent, and the rest
  // as it comes.
  Id begin(bool is_provisional, std::function<bool(const ChatEvent&)> is_accepted = {});
  // Adds to the answer that was begun last.
  void write(const ChatEvent& event);
  void write(std::span<const chat::ToolCall> calls);
  // Makes this answer the final one. It is sent whole, unless it was sent as it grew.
  void settle(Id answer, const ChatResult& result);

  bool shows(Id answer) const { return shown_ == answer; }
  // Whether another answer may still take the place of what has been sent.
  bool can_replace() const { return shown_ == kNone || retracts_; }
  bool cancelled() const { return is_stopped_ || call_.cancelled(); }

 private:
  static constexpr Id kNone = 0;

  void release();
  void hold(const ChatEvent& event);
  void write_whole(const ChatResult& result);
  void retract();
  void send(const ChatEvent& event) { is_stopped_ = is_stopped_ || !listener_(event); }

  const ChatListener& listener_;
  bool retracts_;
  CallContext& call_;
  Id latest_ = kNone;
  Id shown_ = kNone;
  std::function<bool(const ChatEvent&)> is_accepted_;
  bool holds_back_ = false;
  ChatResult held_;  // its reasoning, its response and their log-probabilities
  bool is_stopped_ = false;
};

}  // namespace nopal::engine
