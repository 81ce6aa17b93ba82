#include "retrieval/index.h"

#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

#include "retrieval/relevance.h"
#include "retrieval/text.h"
#include "retrieval/vectors.h"
#include "support/error.h"
#include "support/stopwatch.h"
#include "support/utf8.h"

namespace nopal::retrieval {
namespace {

constexpr std::int64_t kChunksPerBatch = 32;
// What a kill may lose.
constexpr double kSecondsBetweenCommits = 0.25;
constexpr std::size_t kMaxWarnings = 20;
constexpr std::size_t kMaxQueryBytes = 8192;

void commit_if_due(Transaction& transaction, Stopwatch& since_commit) {
  if (since_commit.seconds() < kSecondsBetweenCommits) return;
  transaction.commit();
  since_commit = {};
}

// A question stands before or after whatever is pasted with it.
std::string both_ends(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  const std::string_view end = text.substr(first_bytes(text, text.size() - max_bytes / 2).size());
  return fmt::format("{} {}", first_bytes(text, max_bytes / 2), end);
}

// In many note-taking apps a note's name is its title, and is not repeated inside.
std::string title_of(const Path& file) {
  std::string title = file.stem().string();
  std::ranges::replace_if(title, [](unsigned char c) { return c == '_' || c < ' '; }, ' ');
  return text::find_invalid_utf8(title) ? "" : std::string(trim(title));
}

std::vector<float> embed_query(const std::string& query, Embedder& embedder, Reporter& reporter) {
  std::string fitted = query;
  for (std::size_t bytes = query.size(); bytes > 0 && embedder.count_tokens(fitted) > embedder.most_tokens();) {
    bytes = bytes * 9 / 10;
    fitted = both_ends(query, bytes);
  }
  if (fitted != query) {
    reporter.warn(
        "the query is longer than the embedding model reads, so only its start and end are matched by meaning");
  }
  return embedder.embed_query(fitted);
}

}  // namespace

Index::Index(const Path& file, Embedder& embedder, Reporter& reporter) : store_(file), embedder_(embedder) {
  if (store_.is_created() && !store_.needs_erasing() && !store_.is_version_1()) return;
  if (store_.is_created() && is_read_only()) {
    if (store_.is_version_1()) store_.view_as_migrated();
    return;
  }
  // A writer that is at work erases the deleted text itself when it ends, and it may take minutes.
  if (store_.is_created() && !store_.is_version_1() && !lock_file().try_lock()) return;
  const File writer = lock(reporter);
  if (!store_.is_created()) store_.create();
  if (store_.is_version_1()) store_.migrate();
  erase_deleted_text(reporter);
}

bool Index::is_read_only() {
  const Path file = std::filesystem::absolute(store_.database().path());
  return access(file.c_str(), W_OK) != 0 || access(file.parent_path().c_str(), W_OK) != 0;
}

Changes Index::add(std::span<const NamedText> documents, Reporter& reporter) {
  return update(reporter, [&](Transaction& transaction) {
    adopt_model(reporter);
    Changes changes;
    for (std::size_t i = 0; i < documents.size(); ++i) {
      const auto& [source, text, date] = documents[i];
      const Poll poll = [&] { reporter.progress("reading the documents", i, documents.size()); };
      const Source dated{source, false, date.empty() ? local_date(std::time(nullptr)) : date};
      changes.updated += store_.put(dated, {}, chunk(read_text(source, text, {}, poll), embedder_, poll)) ? 1 : 0;
    }
    changes.embedded = embed_missing(transaction, reporter);
    return changes;
  });
}

Changes Index::remove(std::span<const std::string> sources, Reporter& reporter) {
  return update(reporter, [&](Transaction& /*transaction*/) {
    Changes changes;
    for (const std::string& source : sources) changes.removed += store_.remove({source, false}) ? 1 : 0;
    return changes;
  });
}

Changes Index::sync(const Path& root, const std::string& encoding, std::vector<Path> excluded, Reporter& reporter) {
  for (const char* end : {"", "-wal", "-shm", "-lock"}) excluded.emplace_back(store_.database().path().string() + end);
  return update(reporter, [&](Transaction& transaction) {
    adopt_model(reporter);
    std::map<std::string, Reading> gone = store_.readings();
    const Listing listing = walk(root, excluded, reporter);

    Changes changes{.skipped = listing.problems};
    Stopwatch since_commit;
    for (std::size_t i = 0; i < listing.files.size(); ++i) {
      FoundFile file = listing.files[i];
      if (!file.stamp.empty()) file.stamp += " " + encoding;  // another encoding gives other text
      const auto known = gone.find(file.name);
      const bool is_same = known != gone.end() && !file.stamp.empty() && known->second.stamp == file.stamp;
      if (is_same && !known->second.warning.empty()) changes.skipped.push_back(known->second.warning);
      const Poll poll = [&] { reporter.progress("reading the documents", i, listing.files.size()); };
      if (is_same || read_into_store(listing.base, file, encoding, changes, poll)) gone.erase(file.name);
      commit_if_due(transaction, since_commit);
    }
    warn_once(changes.skipped, reporter);

    // Removal comes last, so that a file that was moved keeps its vectors.
    changes.embedded = embed_missing(transaction, reporter);
    for (const auto& [name, reading] : gone) store_.remove({name, true});
    changes.removed = gone.size();
    return changes;
  });
}

std::vector<Hit> Index::query(std::string_view text, std::size_t count, Signals signals, Reporter& reporter,
                              const Filter& filter, bool judges) {
  const std::string query = both_ends(trim(text), kMaxQueryBytes);
  if (query.empty()) return {};
  std::optional<Transaction> snapshot(store_.database());
  if (signals != Signals::kWords && !is_embedded()) {
    snapshot.reset();
    const File writer = lock(reporter);
    snapshot.emplace(store_.database());
    adopt_model(reporter);
    embed_missing(*snapshot, reporter);
    static_cast<void>(store_.model());  // a read fixes the snapshot, before another model can be adopted
  }
  if (const std::int64_t missing = store_.count_unembedded(); missing > 0 && signals != Signals::kWords) {
    reporter.warn(fmt::format("{} chunks are not embedded yet, so only their words are searched", missing));
  }
  if (const std::int64_t outdated =
          std::exchange(is_first_query_, false) ? store_.count_outdated(true) + store_.count_outdated(false) : 0) {
    reporter.warn(
        fmt::format("an older Nopal read {} of the documents, and may have misread their tables, numbers or "
                    "encodings; sync or add them again",
                    outdated));
  }

  Scores scores, words;
  if (signals != Signals::kWords) scores = score_vectors(store_, embed_query(query, embedder_, reporter));
  if (signals != Signals::kVectors) words = score_words(store_, query);
  if (!filter.is_empty()) {
    const std::vector<Id> passing = store_.chunks_that_pass(filter);
    keep_only(passing, scores);
    keep_only(passing, words);
  }
  normalize(words);
  const Scores cosines = judges ? scores : Scores();
  const auto terms = judges ? std::optional<QueryTerms>(std::in_place, store_, query) : std::nullopt;
  if (signals != Signals::kVectors) scores = signals == Signals::kWords ? words : fuse(std::move(scores), words);

  std::vector<Hit> hits;
  std::set<std::pair<std::string, std::string>> seen;
  BestFirst ranking(std::move(scores));
  for (std::optional<Scored> next; hits.size() < count && (next = ranking.next());) {
    auto found = store_.find(next->chunk);
    if (!found || !seen.emplace(found->second.heading, found->second.content).second) continue;
    hits.push_back({std::move(found->first), std::move(found->second), next->score,
                    !terms || is_relevant(similarity(cosines, next->chunk), terms->coverage(next->chunk))});
  }
  return hits;
}

// A chunk's cosine, on a scale where unrelated texts have 0 whatever the model.
float Index::similarity(const Scores& cosines, Id chunk) {
  const auto found = std::ranges::lower_bound(cosines, chunk, {}, &Scored::chunk);
  if (found == cosines.end() || found->chunk != chunk) return 0;
  if (!unrelated_cosine_) unrelated_cosine_ = unrelated_cosine(embedder_);
  return (found->score - *unrelated_cosine_) / (1 - *unrelated_cosine_);
}

// SQLite's own lock is let go at each commit. This one keeps two writers from embedding the same chunks.
File Index::lock_file() {
  const Path& index = store_.database().path();
  std::error_code ignored;
  create_if_missing(index.string() + "-lock",
                    std::filesystem::status(index, ignored).permissions() & std::filesystem::perms::all);
  return File::open_or_create(index.string() + "-lock");
}

File Index::lock(Reporter& reporter) {
  File file = lock_file();
  while (!file.try_lock()) {
    reporter.progress("waiting for the index", 0, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return file;
}

Changes Index::update(Reporter& reporter, const std::function<Changes(Transaction&)>& change) {
  const File writer = lock(reporter);
  std::optional<Transaction> transaction(store_.database());
  Changes changes = change(*transaction);
  transaction->commit();
  transaction.reset();
  erase_deleted_text(reporter);
  changes.chunks = store_.count_chunks();
  return changes;
}

void Index::erase_deleted_text(Reporter& reporter) {
  if (!store_.needs_erasing() || store_.erase_deleted_text()) return;
  reporter.warn(
      fmt::format("another program is reading {}, so deleted text stays in it until it is next opened or updated",
                  store_.database().path().string()));
}

void Index::adopt_model(Reporter& reporter) {
  if (store_.model() == embedder_.identity()) return;
  if (store_.count_chunks() > 0) reporter.warn("the index was made with another embedding model, so it is made again");
  store_.change_model(embedder_.identity());
}

// Returns false if the file is skipped.
bool Index::read_into_store(const Path& base, const FoundFile& file, const std::string& encoding, Changes& changes,
                            const Poll& poll) {
  poll();
  if (const auto known = unreadable_.find(file.name); known != unreadable_.end() && known->second.stamp == file.stamp) {
    changes.skipped.push_back(known->second.reason);
    return false;
  }
  Document document;
  try {
    document = read_document(base / file.name, encoding, poll);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    std::string reason = error.what();
    // A reader that is given only the text cannot name the file.
    if (error.kind() == ErrorKind::kTooLong && reason.find(file.name) == kNoPosition) {
      reason = fmt::format("{}: {}", (base / file.name).string(), reason);
    }
    changes.skipped.push_back(reason);
    const bool is_own_fault = error.kind() == ErrorKind::kBadFile || error.kind() == ErrorKind::kTooLong;
    if (is_own_fault && !file.stamp.empty()) unreadable_[file.name] = {file.stamp, reason};
    return false;
  }
  if (!document.warning.empty()) changes.skipped.push_back(document.warning);
  changes.updated += store_.put({file.name, true, local_date(file.modified)}, {file.stamp, document.warning},
                                chunk(document, embedder_, poll, title_of(file.name)))
                         ? 1
                         : 0;
  return true;
}

// Commits what came before it, and all that it does. Returns how many chunks the embedder was given.
std::size_t Index::embed_missing(Transaction& transaction, Reporter& reporter) {
  transaction.commit();
  const std::int64_t total = store_.count_unembedded();
  std::size_t embedded = 0;
  for (std::int64_t done = 0; done < total; done += kChunksPerBatch) {
    reporter.progress("indexing", done, total);
    const std::vector<StoredChunk> batch = store_.first_unembedded(kChunksPerBatch);
    std::vector<std::string> passages;
    for (const StoredChunk& stored : batch) {
      if (stored.vector.empty()) passages.push_back(stored.chunk.passage());
    }
    const std::vector<float> values = embedder_.embed_passages(passages);
    std::size_t used = 0;
    const auto next = [&] { return std::span(values).subspan(used++ * embedder_.width(), embedder_.width()); };
    for (const StoredChunk& stored : batch) {
      store_.set_vector(stored.id, stored.vector.empty() ? pack_vector(next()) : stored.vector);
    }
    transaction.commit();
    embedded += passages.size();
  }
  if (total > 0) reporter.progress("indexing", total, total);
  return embedded;
}

// A chat syncs before each answer, and should not hear of the same files each time.
void Index::warn_once(std::span<const std::string> skipped, Reporter& reporter) {
  std::size_t count = 0;
  for (const std::string& reason : skipped) {
    if (warned_.insert(reason).second && ++count <= kMaxWarnings) reporter.warn("skipped: " + reason);
  }
  if (count > kMaxWarnings) reporter.warn(fmt::format("skipped {} more files", count - kMaxWarnings));
}

}  // namespace nopal::retrieval
