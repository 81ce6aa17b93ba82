// /v1/messages and /v1/messages/count_tokens, of Anthropic's API
#include "tools/server/api/blocks.h"
#include "tools/server/api/completion_request.h"
#include "tools/server/api/generation.h"
#include "tools/server/api/protocol.h"
#include "tools/server/api/translations.h"
#include "tools/server/api/wire.h"
#include "tools/server/http/random_id.h"

namespace nopal::server {
namespace {

Json content_block(const Block& block) {
  if (block.type == Block::kText) return {{"type", "text"}, {"text", block.text}};
  if (block.type == Block::kReasoning) return {{"type", "thinking"}, {"thinking", block.text}, {"signature", ""}};
  Json call = {{"type", "tool_use"},
               {"id", block.id},
               {"name", block.name},
               {"input", block.text.empty() ? Json::object() : Json::parse(block.text)}};
  if (!block.extra_content.is_null()) call["extra_content"] = block.extra_content;
  return call;
}

Json block_delta(Block::Type type, const std::string& piece) {
  if (type == Block::kText) return {{"type", "text_delta"}, {"text", piece}};
  if (type == Block::kReasoning) return {{"type", "thinking_delta"}, {"thinking", piece}};
  return {{"type", "input_json_delta"}, {"partial_json", piece}};
}

Json describe_stop(const Json& result) {
  const char* reason = is_cut(result)                            ? "max_tokens"
                       : result["finish_reason"] == "tool_calls" ? "tool_use"
                       : result["stop_string"].is_null()         ? "end_turn"
                                                                 : "stop_sequence";
  return {{"stop_reason", reason}, {"stop_sequence", result["stop_string"]}};
}

// Here the input's tokens leave out those that were cached.
Json message_usage(const Json& result) {
  return {{"input_tokens", result.value("prefill_tokens", 0)},
          {"cache_read_input_tokens", result.value("cached_tokens", 0)},
          {"cache_creation_input_tokens", 0},
          {"output_tokens", result.value("decode_tokens", 0)}};
}

Json empty_message(const std::string& model) {
  return {{"id", random_id("msg_")},  {"type", "message"},
          {"role", "assistant"},      {"model", model},
          {"content", Json::array()}, {"stop_reason", nullptr},
          {"stop_sequence", nullptr}, {"usage", message_usage(Json::object())}};
}

Json whole_message(const std::string& model, const Json& result) {
  std::vector<Block> blocks = blocks_of(result);
  if (blocks.empty()) blocks.push_back({Block::kText});
  Json message = empty_message(model);
  for (const Block& block : blocks) message["content"].push_back(content_block(block));
  message.update(describe_stop(result));
  message.update({{"usage", message_usage(result)}, {"nopal", metadata_of(result)}});
  return message;
}

class MessageStream {
 public:
  MessageStream(const RequestContext& context, std::string model) : context_(context), model_(std::move(model)) {}

  // The stream begins only with its first block, so that a request that fails before it gets its status.
  void add(const Json& event) {
    if (std::optional<Block> block = block_begun_by(event, blocks_)) {
      blocks_.empty() ? send({{"type", "message_start"}, {"message", empty_message(model_)}}) : stop_block();
      send({{"type", "content_block_start"}, {"index", blocks_.size()}, {"content_block", content_block(*block)}});
      blocks_.push_back(std::move(*block));
    }
    send({{"type", "content_block_delta"},
          {"index", blocks_.size() - 1},
          {"delta", block_delta(blocks_.back().type, piece_of(event))}});
  }

  void finish(const Json& result) {
    if (blocks_.empty()) add({{"type", "text"}, {"text", ""}});
    stop_block();
    send({{"type", "message_delta"},
          {"delta", describe_stop(result)},
          {"usage", message_usage(result)},
          {"nopal", metadata_of(result)}});
    send({{"type", "message_stop"}});
  }

 private:
  void stop_block() { send({{"type", "content_block_stop"}, {"index", blocks_.size() - 1}}); }
  void send(Json event) { stream_json(context_.request, context_.reply, std::move(event)); }

  const RequestContext& context_;
  const std::string model_;
  std::vector<Block> blocks_;
};

CompletionRequest read_anthropic_request(const RequestContext& context) {
  return read_translated(translate_anthropic_request(*JsonBody(context.request)), context.service.rag);
}

}  // namespace

void create_message(const RequestContext& context) {
  const CompletionRequest asked = read_anthropic_request(context);
  const ModelInfo info = context.service.registry.find(asked.model, "language");
  MessageStream stream(context, info.id);
  const OnEvent on_event = [&](const Json& event) { stream.add(event); };
  const Json result =
      generate(context, *context.admit(info).loaded, asked.request(0), asked.streams ? on_event : nullptr);
  asked.streams ? stream.finish(result) : send_json(context.reply, whole_message(info.id, result));
}

void count_message_tokens(const RequestContext& context) {
  const CompletionRequest asked = read_anthropic_request(context);
  const Admission admission = context.admit(context.service.registry.find(asked.model, "language"));
  const Json request = asked.request(0);
  const Json prompt = call_mapping_image_errors(
      *admission.loaded, request, [&] { return admission.loaded->model.tokenize(dump_json({{"request", request}})); });
  send_json(context.reply, {{"input_tokens", prompt["ids"].size()}});
}

}  // namespace nopal::server
