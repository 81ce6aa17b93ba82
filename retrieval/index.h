// Documents, kept in one SQLite file and searched by meaning and by words together.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "retrieval/embedder.h"
#include "retrieval/ranking.h"
#include "retrieval/store.h"
#include "retrieval/walk.h"
#include "support/reporter.h"

namespace nopal::retrieval {

struct NamedText {
  std::string source;  // its extension chooses the format, as a file's does
  std::string text;
  std::string date;  // today, if it is empty
};

struct Changes {
  std::size_t updated = 0;  // sources that are new or differ
  std::size_t removed = 0;
  std::size_t embedded = 0;          // chunks
  std::size_t chunks = 0;            // in the index afterwards
  std::vector<std::string> skipped;  // why, a line a file
};

enum class Signals { kBoth, kVectors, kWords };

struct Hit {
  Source source;
  Chunk chunk;
  float score;
  bool is_relevant = true;  // judged only when that is asked for
};

// One thread at a time may use an Index, but any number of them may share a file. Work is kept as it is done, and the
// next change finishes what a stopped one left.
class Index {
 public:
  // The embedder must outlive the index.
  Index(const Path& file, Embedder& embedder, Reporter& reporter);

  // All or none of them. Each replaces any earlier one of the same source.
  Changes add(std::span<const NamedText> documents, Reporter& reporter);
  Changes remove(std::span<const std::string> sources, Reporter& reporter);
  // Makes the index's files those of `root`, a file or a folder, leaving out what is `excluded`. `encoding` is for
  // text that is not UTF-8, and may be empty.
  Changes sync(const Path& root, const std::string& encoding, std::vector<Path> excluded, Reporter& reporter);
  const Path& file() { return store_.database().path(); }
  std::size_t chunks() { return store_.count_chunks(); }
  // Then it can only be searched.
  bool is_read_only();
  // Whether its vectors are this embedder's, so that a search needs no writing.
  bool is_embedded() { return store_.model() == embedder_.identity(); }
  // Whether an older release read some of the files, which the next sync reads again.
  bool has_outdated_files() { return store_.count_outdated(true) > 0; }

  // The best chunks, without copies. With Signals::kBoth, `judges` also says whether each bears on the text at all.
  std::vector<Hit> query(std::string_view text, std::size_t count, Signals signals, Reporter& reporter,
                         const Filter& filter = {}, bool judges = false);

 private:
  float similarity(const Scores& cosines, Id chunk);
  File lock_file();
  File lock(Reporter& reporter);
  void adopt_model(Reporter& reporter);
  Changes update(Reporter& reporter, const std::function<Changes(Transaction&)>& change);
  void erase_deleted_text(Reporter& reporter);
  bool read_into_store(const Path& base, const FoundFile& file, const std::string& encoding, Changes& changes,
                       const Poll& poll);
  std::size_t embed_missing(Transaction& transaction, Reporter& reporter);
  void warn_once(std::span<const std::string> skipped, Reporter& reporter);

  Store store_;
  Embedder& embedder_;
  std::set<std::string> warned_;
  bool is_first_query_ = true;
  std::optional<float> unrelated_cosine_;
  // By name. A chat syncs before each answer, and a bad PDF can take minutes to fail.
  struct Unreadable {
    std::string stamp, reason;
  };
  std::map<std::string, Unreadable> unreadable_;
};

}  // namespace nopal::retrieval
