// /v1/chat/completions and /v1/completions. The library decodes the calls of all the threads in one batch.
#include <ctime>

#include "tools/server/api/choices.h"
#include "tools/server/api/order.h"
#include "tools/server/api/wire.h"
#include "tools/server/http/random_id.h"

namespace nopal::server {
namespace {

constexpr Metric kTokens{"nopal_tokens_total", "Tokens that were read, found in a cache, and written"};
constexpr Metric kFirstToken{"nopal_time_to_first_token_seconds", "From a completion's start, without its wait"};

class Completion {
 public:
  Completion(const Visit& visit, Order order, const Dialect& dialect)
      : visit_(visit), order_(std::move(order)), dialect_(dialect) {}

  void run() {
    const Listing listing = visit_.service.shelf.find(order_.model, "language");
    envelope_ = {{"id", random_id(dialect_.id_prefix)},
                 {"object", order_.streams ? dialect_.chunk_object : dialect_.object},
                 {"created", std::time(nullptr)},
                 {"model", listing.id},
                 {"choices", Json::array()}};
    Json response = envelope_;
    {
      const Gate::Pass pass = visit_.service.text_gate.enter(visit_.reply);
      const Residents::Lease resident = visit_.service.residents.lease(listing, visit_.reply);
      for (; index_ < order_.choices(); ++index_) add_choice(generate(resident->sessions), response);
    }
    response["usage"] = {{"prompt_tokens", prompt_tokens_},
                         {"completion_tokens", answer_tokens_},
                         {"total_tokens", prompt_tokens_ + answer_tokens_},
                         {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}};
    if (!order_.streams) return send_json(visit_.reply, response);
    if (order_.streams_usage) visit_.reply.send_event(dump_json(response));
    visit_.reply.send_event("[DONE]");
  }

 private:
  Json generate(SessionPool& sessions) {
    const Json request = order_.request(index_);
    const SessionPool::Loan session(sessions, text_read_for(request));
    const Reply::Canceller canceller(visit_.reply, [&] { nopal_session_cancel(session.get()); });
    Json warnings = Json::array();
    const Listener listener([&](const Json& event) {
      if (event["type"] == "warning") warnings.push_back(event["message"]);
    });
    echo_ = order_.echoes ? request.value("prompt", "") : "";
    has_begun_ = false;
    Json result = cli::result_of([&](nopal_result** place) {
      return nopal_complete(session.get(), dump_json(request).c_str(), order_.streams ? on_text : nullptr, this, place);
    });
    relay_.rethrow();
    result["warnings"] = std::move(warnings);
    return result;
  }

  static int on_text(void* self, const char* text, std::size_t size) {
    auto& completion = *static_cast<Completion*>(self);
    return completion.relay_.attempt([&] { completion.send_piece({text, size}); });
  }

  // The stream begins only with the first text, so that a request that fails before it gets its status.
  void send_piece(std::string_view text) {
    if (!std::exchange(has_begun_, true)) send_chunk(dialect_.piece(echo_, true));
    if (!text.empty()) send_chunk(dialect_.piece(text, false));
  }

  void send_chunk(Json choice, const Json& facts = {}) {
    Json chunk = envelope_;
    choice["index"] = index_;
    chunk["choices"].push_back(std::move(choice));
    if (order_.streams_usage) chunk["usage"] = nullptr;
    if (!facts.is_null()) chunk["nopal"] = facts;
    visit_.reply.send_event(dump_json(chunk));
  }

  void add_choice(Json result, Json& response) {
    account_for(result);
    if (result["finish_reason"] == "cancelled") refuse(kAbandoned, "the answer was cancelled");
    result["response"] = echo_ + result.value("response", "");
    Json choice = order_.streams ? dialect_.ending(result) : dialect_.whole(result);

    // The rest is what OpenAI's protocol has no place for.
    for (const char* key :
         {"success", "error", "response", "reasoning", "function_calls", "finish_reason", "logprobs"}) {
      result.erase(key);
    }
    mark_origin(visit_, result);
    if (order_.streams) {
      send_piece("");
      return send_chunk(std::move(choice), result);
    }
    choice["index"] = index_;
    if (order_.choices() > 1) choice["nopal"] = result;
    if (index_ == 0) response["nopal"] = result;
    response["choices"].push_back(std::move(choice));
  }

  void account_for(const Json& result) {
    const std::size_t read = result["prefill_tokens"], cached = result["cached_tokens"],
                      written = result["decode_tokens"];
    if (index_ % order_.choices_each == 0) {
      prompt_tokens_ += read + cached;
      cached_tokens_ += cached;
    }
    answer_tokens_ += written;
    Service& service = visit_.service;
    service.metrics.count(kTokens, R"(kind="prefill")", read);
    service.metrics.count(kTokens, R"(kind="cached")", cached);
    service.metrics.count(kTokens, R"(kind="decode")", written);
    if (written > 0) service.metrics.observe(kFirstToken, "", result.value("time_to_first_token_ms", 0.0) / 1e3);
    if (const Json megabytes = result.value("ram_private_mb", Json()); megabytes.is_number()) {
      service.residents.relieve(megabytes.get<double>() * 1e6);
    }
  }

  const Visit& visit_;
  const Order order_;
  const Dialect& dialect_;
  Json envelope_;
  cli::Relay relay_;
  std::size_t prompt_tokens_ = 0;
  std::size_t cached_tokens_ = 0;
  std::size_t answer_tokens_ = 0;
  // Of the choice in hand.
  std::size_t index_ = 0;
  std::string echo_;
  bool has_begun_ = false;
};

}  // namespace

void complete_chat(const Visit& visit) {
  Order order = read_chat_order(*JsonBody(visit.request), visit.service.rag);
  Completion(visit, std::move(order), kChatDialect).run();
}

void complete_text(const Visit& visit) {
  Order order = read_text_order(*JsonBody(visit.request));
  Completion(visit, std::move(order), kTextDialect).run();
}

}  // namespace nopal::server
