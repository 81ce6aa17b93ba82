#include "engine/search/rag.h"

#include <algorithm>
#include <ranges>

#include "engine/prepare.h"
#include "engine/search/followed_index.h"
#include "engine/store.h"
#include "retrieval/relevance.h"
#include "retrieval/text.h"
#include "text/tokenizer/text_stream.h"

namespace nopal::engine {
namespace {

// A small model heeds most what it read last: the best passage, and then the question.
std::string with_passages(std::span<const Passage> passages, const std::string& question) {
  std::string text = "Use these passages from my documents to answer the question after them.\n\n";
  for (const Passage& passage : std::views::reverse(passages)) {
    text += "From " + Path(passage.source).filename().string();
    for (const std::string& part : {passage.heading, passage.location.text()}) text += part.empty() ? "" : ", " + part;
    text += fmt::format(":\n{}\n\n", passage.content);
  }
  // A file's name need not be UTF-8, but the tokenizer's input must be.
  return std::string(text::TextStream().push(text + "Question: " + question));
}

// A follow-up question, after the turns that it leans on.
std::string with_earlier_turns(chat::Messages messages) {
  constexpr std::size_t kMaxQuestions = 3, kMaxBytesOfMessage = 200;
  std::string query = messages.back().text();
  std::size_t questions = 0;
  for (const chat::Message& message : messages.first(messages.size() - 1) | std::views::reverse) {
    const bool is_question = message.role == "user";
    if (!is_question && (message.role != "assistant" || questions > 0)) continue;
    const std::string text = message.text();
    query.insert(0, std::string(retrieval::first_bytes(text, kMaxBytesOfMessage)) + ' ');
    if (is_question && (++questions == kMaxQuestions || !retrieval::is_follow_up(text))) break;
  }
  return query;
}

// One that has never been synced has nothing to answer from meanwhile.
bool can_lag_behind(Index& index, Reporter& reporter) {
  const IndexLock lock(index, reporter);
  return !index.contents().is_read_only() && index.contents().is_embedded();
}

std::vector<Passage> find_passages(Index& index, const RagOptions& options, chat::Messages messages,
                                   Reporter& reporter) {
  const std::string question = messages.back().text();
  const bool only_relevant = !options.always && !retrieval::names_the_documents(question);
  const auto query = [&](const std::string& text) {
    return index.query(text, options.search, reporter, only_relevant);
  };
  std::vector<Passage> found;
  if (messages.size() > 1 && retrieval::is_follow_up(question)) found = query(with_earlier_turns(messages));
  return found.empty() ? query(question) : found;
}

}  // namespace

void Rag::follow(const RagOptions& options, Reporter& reporter) {
  Runtime& runtime = model_->runtime();
  const auto configured = runtime.settings.indexes.find(options.index);
  const bool is_configured = configured != runtime.settings.indexes.end();
  if (!is_configured && !options.index.empty()) {
    fail(ErrorKind::kNotFound, R"(no open index is called "{:.80}"; open one with that "name", and keep it)",
         options.index);
  }
  const IndexSettings wanted =
      is_configured ? configured->second : IndexSettings{options.path, options.model, options.encoding};
  // The key has where the path leads, since the app may change its working directory.
  const std::string key = is_configured
                              ? options.index
                              : fmt::format("{}\n{}\n{}\n{}", wanted.path.string(),
                                            require_documents(wanted.path).string(), wanted.model, wanted.encoding);
  index_ = runtime.followed_indexes.find_or_make(key, [&] {
    return std::make_shared<FollowedIndex>(share_model(model_->shared_runtime(), wanted.model, reporter), wanted.path,
                                           is_configured ? configured_index_file(runtime, options.index) : Path(),
                                           wanted.encoding, reporter);
  });
}

std::vector<Passage> Rag::search(const RagOptions& options, chat::Messages messages, Reporter& reporter) {
  const std::shared_ptr<Index> named = model_->runtime().indexes.find(options.index);
  if (!named) follow(options, reporter);
  Index& index = named ? *named : index_->index();
  const bool in_background = !named && options.background && can_lag_behind(index, reporter);
  const bool is_current = !in_background || index_->sync_in_background(reporter);
  const IndexLock lock(index, reporter);
  if (!in_background && index.follows_documents()) index.sync(reporter);
  if (!is_current) {
    reporter.warn("the documents are still being indexed, so the answer may miss their latest changes");
  } else if (index.follows_documents() && index.contents().chunks() == 0) {
    reporter.warn(fmt::format("{} holds no text to answer from", options.index + options.path.string()));
  }
  std::vector<Passage> found = find_passages(index, options, messages, reporter);
  // A file that was deleted leaves the index only at the end of a sync.
  if (!is_current)
    std::erase_if(found, [](const Passage& passage) { return passage.is_file && !path_exists(passage.source); });
  return found;
}

Rag::Augmented Rag::augment(const RagOptions& options, chat::Messages messages, std::size_t budget,
                            Reporter& reporter) {
  const std::string question = messages.back().text();
  std::vector<Passage> passages = search(options, messages, reporter);
  const auto fits = [&](std::size_t count) {
    return model_->file().tokenizer().encode_plain(with_passages(std::span(passages).first(count), question)).size() <=
           budget;
  };
  if (const std::size_t found = passages.size(); found > 0 && !fits(found)) {
    const auto counts = std::views::iota(std::size_t{1}, found);
    passages.resize(std::ranges::partition_point(counts, fits) - counts.begin());
    reporter.warn(fmt::format("the context has room for {} of the {} best passages", passages.size(), found));
  }
  return {passages, with_passages(passages, question)};
}

}  // namespace nopal::engine
