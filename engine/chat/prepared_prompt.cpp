#include "engine/chat/prepared_prompt.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/chat/images.h"
#include "text/chat/calls.h"
#include "text/chat/encoder.h"
#include "text/chat/infill.h"
#include "text/chat/relevance.h"
#include "text/grammar/values.h"

namespace nopal::engine {
namespace {

using chat::Thinking;
using grammar::Grammar;
using grammar::NodeId;

constexpr std::size_t kMaxNamesInMessage = 20;
// A tool is dropped only to leave this much of the context for the answer.
constexpr std::size_t kTokensForCall = 256;

// Sorted at a model's first constrained answer, and shared by its sessions.
struct SortedVocabulary : grammar::Vocabulary {
  SortedVocabulary(const host::Runtime& /*runtime*/, const cact::Reader& reader)
      : Vocabulary(text::Tokenizer(cact::Component(reader, language::kComponent).blob("tokenizer"))) {}
};

std::string list_of(std::span<const std::string> names) {
  const std::size_t shown = std::min(names.size(), kMaxNamesInMessage);
  return fmt::format("{}{}", fmt::join(names.first(shown), ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

}  // namespace

std::string schema_note(const ChatRequest& request) {
  // The server's JSON mode is a schema with only a type.
  if (!request.schema || !request.show_schema || request.schema->size() == request.schema->count("type")) return "";
  return "\nAnswer with JSON that follows this schema: " + grammar::spaced_text(*request.schema);
}

chat::OnMistake mistake_handler(const ChatRequest& request, Reporter& reporter) {
  return [&](const std::string& mistake, const std::string& consequence) {
    if (request.strict) throw Error(ErrorKind::kInvalidArgument, mistake);
    reporter.warn(fmt::format("{}, so {}", mistake, consequence));
  };
}

PreparedPrompt::PreparedPrompt(const ChatRequest& request, Model& model, Reporter& reporter)
    : request_(request), model_(model), file_(model.file()), on_mistake_(mistake_handler(request, reporter)) {
  if (request.schema) schema_.emplace(*request.schema, "schema");
  if (request.prompt) {
    encode_text();
  } else {
    require_readable(request, model);
    load_images();
    if (!chat::recordings_in(request.messages).empty()) recordings.emplace(model, request.messages, reporter);
    tools = chat::compile_tools(request.tools, on_mistake_);
    std::erase_if(tools, [&](const chat::Tool& tool) { return !request.may_call(tool); });
    if (tools.empty() && request.tool_choice.mode == ToolChoice::kRequired) {
      fail(ErrorKind::kInvalidArgument, "a tool call is required, but no tool that it may use has a usable schema");
    }
    encode_chat(reporter);
  }
  report_unenforced(reporter);
  choose_reply_format();
  if (!schema_ && syntax == nullptr) return;

  const NodeId root = add_thinking(add_answer());
  constraint.emplace(grammar_, root,
                     grammar::Alphabet{file_.tokenizer(), model.placed<SortedVocabulary>(), file_.family().vocabulary,
                                       file_.end_tokens(), markers});
}

void PreparedPrompt::encode_text() {
  const text::Tokenizer& tokenizer = file_.tokenizer();
  chat::refuse_if_far_too_long(tokenizer, *request_.prompt + request_.suffix.value_or(""), model_.context());
  if (!request_.suffix) {
    prompt = chat::plain_prompt(tokenizer, *request_.prompt);
    return;
  }
  const chat::InfillFormat* format = chat::find_infill_format(tokenizer);
  if (format == nullptr) {
    fail(ErrorKind::kUnsupported, R"("suffix" needs a model that can fill in the middle, such as Qwen2.5-Coder)");
  }
  prompt = chat::infill_prompt(tokenizer, *format, *request_.prompt, *request_.suffix);
  reply.stop_strings.emplace_back(format->file_separator);
}

void PreparedPrompt::load_images() {
  std::vector<vision::InputImage> loaded;
  loaded.reserve(request_.images.size());
  for (std::size_t i = 0; i < request_.images.size(); ++i) {
    const bool is_low = request_.images[i].detail == "low";
    loaded.push_back({load_image(request_, i), is_low ? vision::Detail::kLow : vision::Detail::kHigh});
  }
  if (!loaded.empty()) images.emplace(model_.placed<vision::Model>(), file_, std::move(loaded));
}

chat::Prompt PreparedPrompt::encode(chat::Messages messages, std::span<const std::size_t> shown_tools) const {
  chat::PromptOptions options{.context = model_.context(), .continues = request_.continue_final_message};
  if (request_.thinking) options.variables["enable_thinking"] = *request_.thinking;
  std::vector<std::size_t> in_order(shown_tools.begin(), shown_tools.end());
  std::ranges::sort(in_order);
  for (const std::size_t i : in_order) options.tools.push_back(*tools[i].definition);
  std::vector<chat::Message> noted;
  if (!schema_note_.empty()) {
    noted.assign(messages.begin(), messages.end());
    const auto question = std::ranges::find(noted.rbegin(), noted.rend(), "user", &chat::Message::role);
    (question != noted.rend() ? *question : noted.back()).content.emplace_back(schema_note_);
    messages = noted;
  }
  chat::Prompt encoded = chat::encode_chat(file_.tokenizer(), file_.renderer(), messages, options);
  if (images) images->make_room(encoded);
  if (recordings) recordings->make_room(encoded);
  return encoded;
}

// Old turns make way first. Tools go, the least relevant first, only if the last turn does not fit beside them.
void PreparedPrompt::encode_chat(Reporter& reporter) {
  const std::size_t context = model_.context(), max_tokens = request_.max_tokens.value_or(context);
  std::vector<std::size_t> ranked = chat::rank_tools(tools, request_.messages);
  ranked.resize(std::min<std::size_t>(ranked.size(), request_.max_tools.value_or(UINT32_MAX)));

  const auto fit = [&](std::size_t count) {
    try {
      const std::size_t size =
          encode(chat::never_dropped(request_.messages), std::span(ranked).first(count)).tokens.size();
      return size + std::min(chat::room_for_answer(context, max_tokens), kTokensForCall) <= context;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kTooLong) throw;
      return false;
    }
  };
  if (file_.renderer().chat_template()) schema_note_ = schema_note(request_);
  if (!schema_note_.empty() && !fit(0)) {
    schema_note_.clear();
    reporter.warn("the context has no room to show the model the schema, which is enforced all the same");
  }
  const bool lacks_room = request_.truncate && ranked.size() > 1 && !fit(ranked.size());
  if (lacks_room)
    ranked.resize(*std::ranges::partition_point(std::views::iota(std::size_t{2}, ranked.size() + 1), fit) - 1);
  const auto encode_kept = [&](chat::Messages kept) { return encode(kept, ranked); };
  prompt = request_.truncate ? chat::truncated_prompt(request_.messages, encode_kept, context, max_tokens)
                             : encode_kept(request_.messages);

  std::vector<chat::Tool> offered = std::exchange(tools, {});
  for (std::size_t i = 0; i < offered.size(); ++i) {
    if (std::ranges::count(ranked, i) > 0) {
      tools.push_back(std::move(offered[i]));
    } else {
      dropped_tools.push_back(offered[i].name);
    }
  }
  if (prompt.tokens.size() >= context) return;  // it will be refused
  if (prompt.dropped_messages > 0) {
    reporter.warn(fmt::format("the chat has outgrown the context of {} tokens, so its oldest {} messages were dropped",
                              context, prompt.dropped_messages));
  }
  if (!dropped_tools.empty()) {
    reporter.warn(fmt::format("{} {} of the {} tools, so the model cannot call {}",
                              lacks_room ? "the context has room for" : "max_tools allows", tools.size(),
                              offered.size(), list_of(dropped_tools)));
  }
}

void PreparedPrompt::report_unenforced(Reporter& reporter) const {
  std::vector<std::string> places = schema_ ? schema_->unenforced() : std::vector<std::string>();
  for (const chat::Tool& tool : tools) std::ranges::copy(tool.schema.unenforced(), std::back_inserter(places));
  if (places.empty()) return;
  if (request_.strict)
    fail(ErrorKind::kUnsupported, "cannot enforce {}; take that out, or turn off strict mode", list_of(places));
  reporter.warn(fmt::format("cannot enforce {}, so the answer may break that", list_of(places)));
}

void PreparedPrompt::choose_reply_format() {
  if (!request_.prompt && file_.renderer().chat_template()) {
    choose_thinking();
    reply.drops_leading_space = file_.tokenizer().adds_leading_space() && !request_.continue_final_message;
  }
  if (!schema_) std::ranges::copy(request_.stop, std::back_inserter(reply.stop_strings));
  // A special token is left out of the answer, where a stop string could never match it.
  for (const std::string& stop : reply.stop_strings) add_special_tokens(stop);
  const auto has_calls = [](const chat::Message& message) { return !message.tool_calls.empty(); };
  if (tools.empty() && std::ranges::none_of(request_.messages, has_calls)) return;
  syntax = file_.renderer().dialect().syntax;
  if (tools.empty()) return;
  for (const std::string_view marker : syntax->markers) add_marker(marker);
  reply.openings = syntax->openings();
  reply.opens_only_at_start = syntax->is_bare || schema_;
  reply.needs_call = request_.tool_choice.mode == ToolChoice::kRequired;
  if (!reply.needs_call && !schema_ && !file_.renderer().dialect().shows_tools &&
      request_.messages.back().role == "tool") {
    discourage_another_call();
  }
}

// A model that was not trained on tools tends to copy its last call. A call has one way to start, and words have many,
// so it wins even when it is unlikely. A model that is sure of its next call still makes it.
void PreparedPrompt::discourage_another_call() {
  constexpr float kBias = -3;
  for (const std::string_view start : {"{", R"({")", " {", R"( {")"}) {
    const std::optional<text::Token> token = file_.tokenizer().find(start);
    if (token && static_cast<std::uint32_t>(*token) < file_.family().vocabulary)
      first_token_bias.push_back({static_cast<std::uint32_t>(*token), kBias});
  }
}

// A template may have opened the reasoning already, or closed it to turn it off.
void PreparedPrompt::choose_thinking() {
  const std::string_view text = std::string_view(prompt.text).substr(0, prompt.text.find_last_not_of(" \n") + 1);
  for (const chat::ThinkingTags& tags : chat::kThinkingTags) {
    const bool has_begun = text.ends_with(tags.start);
    if (!has_begun && (!file_.tokenizer().find(tags.end) || text.ends_with(tags.end))) continue;
    reply.thinking = has_begun ? Thinking::kBegun : Thinking::kPossible;
    reply.tags = tags;
    add_special_tokens(tags.start);
    add_marker(tags.end);
    return;
  }
}

void PreparedPrompt::add_special_tokens(std::string_view text) {
  const text::Tokenizer& tokenizer = file_.tokenizer();
  std::ranges::copy_if(tokenizer.encode(text), std::back_inserter(markers),
                       [&](text::Token token) { return tokenizer.is_special(token); });
}

void PreparedPrompt::add_marker(std::string_view text) {
  if (text.empty()) return;
  if (const std::optional<text::Token> token = file_.tokenizer().find(text)) markers.push_back(*token);
}

NodeId PreparedPrompt::add_answer() {
  NodeId value = Grammar::kNever;
  if (schema_) {
    value = grammar::Values(grammar_, *schema_, grammar::Notation::kJson).of(grammar::Schema::kRoot);
    if (grammar::Matcher(grammar_).start(value) == grammar::Matcher::kDead) {
      fail(ErrorKind::kInvalidArgument, "no value satisfies the schema");
    }
  }
  if (tools.empty()) return schema_ ? value : add_words();

  const NodeId after_opening = chat::add_calls(grammar_, *syntax, tools, request_.parallel_tool_calls, on_mistake_);
  std::vector<NodeId> openings;
  openings.reserve(reply.openings.size());
  for (const std::string_view opening : reply.openings) openings.push_back(grammar_.literal(std::string(opening)));
  const NodeId calls = grammar_.sequence({grammar_.choice(openings), after_opening});
  if (reply.needs_call) return calls;
  if (schema_) return grammar_.choice({calls, value});
  if (syntax->is_bare) return grammar_.choice({calls, add_words()});
  return grammar_.text_until(syntax->opening, after_opening, true);
}

// Any text but a call. A model that may not call would otherwise imitate the chat's earlier calls in its answer.
NodeId PreparedPrompt::add_words() {
  if (!syntax->is_bare) return grammar_.text_until(syntax->opening, Grammar::kNever, true);
  std::vector<std::string_view> starts = syntax->openings();
  // With no call to fall back on, it would only spell the opening another way.
  if (tools.empty()) starts = {R"({"name")", R"({"type": "function")"};
  if (reply.thinking == Thinking::kPossible) starts.push_back(reply.tags.start);
  return grammar_.text_not_starting(starts);
}

NodeId PreparedPrompt::add_thinking(NodeId answer) {
  if (reply.thinking == Thinking::kNever) return answer;
  const NodeId rest = grammar_.sequence({grammar_.repeat(grammar_.literal("\n"), {0, 2}), answer});
  const NodeId begun = grammar_.text_until(reply.tags.end, rest, false);
  if (reply.thinking == Thinking::kBegun) return begun;
  return grammar_.choice({answer, grammar_.sequence({grammar_.literal(std::string(reply.tags.start)), begun})});
}

}  // namespace nopal::engine
