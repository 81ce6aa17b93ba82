#include "engine/speech/notes.h"

#include <algorithm>
#include <optional>
#include <set>

#include "engine/chat/session.h"
#include "models/speech/words.h"
#include "support/strings.h"
#include "support/utf8.h"
#include "text/chat/renderer.h"

namespace nopal::engine {
namespace {

// Beyond this, attention grows slow and a small model loses the thread.
constexpr std::size_t kMaxNotesContext = 8192;
constexpr std::size_t kMaxAnswerTokens = 400;
// An item rests on up to this many segments in a row, which must hold this share of its wording.
constexpr std::size_t kMaxQuotedSegments = 3;
constexpr double kMinSupport = 0.5, kCostOfASegment = 0.1;

constexpr const char* kSummaryTask = "Summarize it in one paragraph, in its own language.";
constexpr const char* kDecisionsTask =
    "List what the speakers decided or agreed, in their words, as a JSON list of sentences. It may be empty.";
constexpr const char* kActionsTask =
    "List the tasks that someone is to do, in their words, as a JSON list of sentences. It may be empty.";

// The task comes last, so that the tasks on one text share its KV cache.
std::vector<chat::Message> messages_about(std::string_view text, const char* task) {
  return {{"user", {fmt::format("Here is a record of what was said in a recording.\n\n{}\n\n{}", text, task)}}};
}

// A place at or shortly before `limit`: after a sentence, else after a word, else between characters.
std::size_t break_before(std::string_view text, std::size_t limit) {
  for (const std::string_view mark : {"\n", ". ", "。", " "}) {
    const std::size_t found = text.substr(0, limit).rfind(mark);
    if (found != std::string_view::npos && found > limit * 3 / 4) return found + mark.size();
  }
  while (!text::is_character_boundary(text, limit)) --limit;
  return limit;
}

// Small models do. A repetition penalty is no cure, since it also keeps them from the transcript's words.
bool is_looping(std::string_view answer) {
  constexpr std::size_t kPhrase = 64;
  return answer.size() > kPhrase && answer.find(answer.substr(answer.size() - kPhrase)) < answer.size() - kPhrase;
}

// All of it, if no sentence has ended.
std::string_view whole_sentences(std::string_view text) {
  for (std::string_view start = text; !start.empty(); start.remove_suffix(text::last_character(start).size)) {
    if (speech::ends_sentence(start)) return start;
  }
  return text;
}

// The whole strings of a JSON list, which may have been cut short.
std::vector<std::string> whole_items(std::string_view list) {
  for (std::size_t end = list.rfind('"'); end != std::string_view::npos && end > 0; end = list.rfind('"', end - 1)) {
    const Json items = Json::parse(std::string(list.substr(0, end + 1)) + "]", nullptr, false);
    if (items.is_array()) return items.get<std::vector<std::string>>();
  }
  return {};
}

// Runs of bytes compare wording in any script, and forgive a word's ending.
std::set<std::string> ngrams_of(std::string_view text) {
  constexpr std::size_t kLength = 5;
  const std::string lower = ascii_lower(text);
  std::set<std::string> ngrams;
  for (std::size_t at = 0; at + kLength <= lower.size(); ++at) ngrams.insert(lower.substr(at, kLength));
  return ngrams;
}

// Models get times and line numbers wrong, so an item is traced by its wording. One that is not found was invented.
std::optional<Note> find_source(const std::string& item, std::span<const TranscriptSegment> segments) {
  const std::set<std::string> ngrams = ngrams_of(item);
  std::optional<Note> best;
  double best_score = 0;
  for (std::size_t first = 0; first < segments.size() && !ngrams.empty(); ++first) {
    std::string quote;
    for (std::size_t last = first; last < std::min(first + kMaxQuotedSegments, segments.size()); ++last) {
      const std::string lower = ascii_lower(quote += segments[last].text);
      const auto found =
          std::ranges::count_if(ngrams, [&](const auto& ngram) { return lower.find(ngram) != lower.npos; });
      const double support = static_cast<double>(found) / static_cast<double>(ngrams.size());
      const double score = support - kCostOfASegment * static_cast<double>(last - first);
      if (support < kMinSupport || score <= best_score) continue;
      best = {std::string(trim(item)), segments[first].start, segments[last].end, std::string(trim(quote))};
      best_score = score;
    }
  }
  return best;
}

class NoteTaker {
 public:
  NoteTaker(Model& model, ChatSession& session, bool summary_only)
      : file_(model.file()), session_(session), call_(model.runtime(), session.cancellations) {
    const std::size_t context = std::min<std::size_t>(model.context(), kMaxNotesContext);
    const std::string empty = file_.renderer().render(messages_about("", summary_only ? kSummaryTask : kDecisionsTask));
    const std::size_t frame = file_.tokenizer().encode(empty).size();
    if (context < std::max<std::size_t>(2 * frame, 128)) {
      fail(ErrorKind::kTooLong, "a context of {} tokens is too short to summarise in; use another model", context);
    }
    answer_tokens_ = static_cast<std::uint32_t>(std::min(context / 8, kMaxAnswerTokens));
    // The slack is for tokens that form differently where the texts meet.
    part_tokens_ = context - frame - answer_tokens_ - context / 32;
  }

  Notes run(const NotesRequest& request) && {
    try {
      take_notes(request);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) throw;
      notes_.is_cancelled = notes_.is_truncated = true;
    }
    return std::move(notes_);
  }

 private:
  void take_notes(const NotesRequest& request) {
    std::string text;
    std::vector<std::size_t> ends;  // of the segments, in the text
    for (std::size_t i = 0; i < request.segments.size(); ++i) {
      const TranscriptSegment& segment = request.segments[i];
      if (segment.speaker != (i > 0 ? request.segments[i - 1].speaker : 0)) text += "\n" + speaker_name(segment) + ":";
      ends.push_back((text += segment.text).size());
    }

    std::vector<std::string_view> parts;
    if (!trim(text).empty()) split(trim(text), parts);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      call_.progress("summarising", static_cast<double>(i), static_cast<double>(parts.size()));
      const std::size_t start = parts[i].data() - text.data();
      const auto first = std::ranges::upper_bound(ends, start) - ends.begin();
      const auto last = std::ranges::lower_bound(ends, start + trim_end(parts[i]).size()) - ends.begin();
      const auto segments = std::span(request.segments).subspan(first, std::max(first, last) - first + 1);
      notes_.sections.push_back({summarize(parts[i]), segments.front().start, segments.back().end});
      if (request.summary_only) continue;
      list_items(parts[i], kDecisionsTask, segments, notes_.decisions);
      list_items(parts[i], kActionsTask, segments, notes_.action_items);
    }
    join_sections(tokens_in(text));

    if (notes_.is_truncated) call_.warn("the language model was cut off, so the notes leave something out");
    if (unsupported_ > 0) {
      call_.warn(fmt::format("the notes leave out {} of the model's items, which the transcript does not support",
                             unsupported_));
    }
  }

  std::size_t tokens_in(std::string_view text) const { return file_.tokenizer().encode_plain(text).size(); }

  // Into parts of about the same size.
  void split(std::string_view text, std::vector<std::string_view>& parts) const {
    const std::size_t count = (tokens_in(text) + part_tokens_ - 1) / part_tokens_;
    const std::size_t middle = count > 1 ? break_before(text, text.size() * (count / 2) / count) : 0;
    if (middle == 0) return parts.push_back(text);
    split(text.substr(0, middle), parts);
    split(text.substr(middle), parts);
  }

  // Returns the answer, and whether it is whole.
  std::pair<std::string, bool> ask(std::string_view part, const char* task, std::optional<Json> schema = {}) {
    ChatRequest request{.messages = messages_about(part, task), .max_tokens = answer_tokens_, .thinking = false};
    request.schema = std::move(schema);
    // The same transcript gets the same notes, whatever the publisher's settings are.
    request.sampling = {{text::kTemperature, 0}};
    request.router.mode = router::Mode::kLocal;
    std::string answer;
    const ChatResult result = session_.complete(std::move(request), [&](const ChatEvent& event) {
      const auto* delta = std::get_if<TextDelta>(&event);
      return !call_.cancelled() && (delta == nullptr || !is_looping(answer.append(delta->text)));
    });
    notes_.decode_steps += std::max<std::size_t>(result.usage.decode_tokens, 1) - 1;  // prefill makes the first token
    notes_.decode_seconds += result.usage.decode_seconds;
    if (call_.cancelled()) fail(ErrorKind::kCancelled, "cancelled");
    const bool is_whole = result.finish_reason == FinishReason::kStop;
    notes_.is_truncated |= !is_whole;
    return {answer, is_whole};
  }

  std::string summarize(std::string_view text) {
    const auto [answer, is_whole] = ask(text, kSummaryTask);
    return std::string(trim(is_whole ? answer : whole_sentences(answer)));
  }

  void list_items(std::string_view text, const char* task, std::span<const TranscriptSegment> segments,
                  std::vector<Note>& notes) {
    for (const std::string& item :
         whole_items(ask(text, task, Json{{"type", "array"}, {"items", {{"type", "string"}}}}).first)) {
      std::optional<Note> note = find_source(item, segments);
      unsupported_ += note ? 0 : 1;
      if (note && std::ranges::count(notes, note->text, &Note::text) == 0) notes.push_back(std::move(*note));
    }
    std::ranges::stable_sort(notes, {}, &Note::start);
  }

  // The sections' summaries are summarised, in parts if need be, until one is left.
  void join_sections(std::size_t source_tokens) {
    std::string text;
    for (const Note& section : notes_.sections) text += section.text + "\n";
    for (std::size_t count = notes_.sections.size(); count > 1;) {
      const std::size_t tokens = tokens_in(text);
      if (tokens >= std::exchange(source_tokens, tokens)) {
        fail(ErrorKind::kTooLong, "the summaries do not get any shorter; use another model");
      }
      std::vector<std::string_view> parts;
      split(text, parts);
      std::string summaries;
      for (const std::string_view part : parts) summaries += summarize(part) + "\n";
      count = parts.size();
      text = std::move(summaries);
    }
    notes_.summary = trim(text);
  }

  const language::ModelFile& file_;
  ChatSession& session_;
  CallContext call_;
  std::uint32_t answer_tokens_;
  std::size_t part_tokens_;
  std::size_t unsupported_ = 0;
  Notes notes_;
};

}  // namespace

Notes make_notes(ChatSession& session, const NotesRequest& request) {
  return NoteTaker(session.model(), session, request.summary_only).run(request);
}

}  // namespace nopal::engine
