// Documents under the app's own ids and embeddings, which Nopal's index does not take. They are one SQLite table.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "retrieval/sqlite.h"
#include "sdk/cactus/calls.h"
#include "sdk/cactus/embedding.h"

namespace nopal::cactus {
namespace {

constexpr std::int64_t kIndexVersion = 1;
constexpr std::size_t kMaxEmbeddingWidth = 1 << 20;

struct Document {
  std::string text;
  std::string metadata;
  std::vector<float> embedding;
};

struct Match {
  float score;
  int id;
};

Path index_file(const Path& folder) {
  const Path file = folder / "index.sqlite";
  if (!std::filesystem::exists(file) && std::filesystem::exists(folder / "index.bin")) {
    fail(ErrorKind::kUnsupported, "{} holds Cactus's own index, which is not read; add its documents in a new folder",
         folder.string());
  }
  make_folders(folder);
  return file;
}

class VectorIndex {
 public:
  VectorIndex(const Path& folder, std::size_t width) : width_(width), database_(index_file(folder)) {
    retrieval::Transaction transaction(database_);
    if (database_.number("SELECT count(*) FROM sqlite_master") == 0) {
      database_.execute(
          fmt::format("PRAGMA user_version = {}; CREATE TABLE shape(width); INSERT INTO shape VALUES({});"
                      "CREATE TABLE documents(id INTEGER PRIMARY KEY, embedding, metadata, text)",
                      kIndexVersion, width));
      transaction.commit();
    }
    if (const std::int64_t version = database_.number("PRAGMA user_version"); version != kIndexVersion) {
      fail(ErrorKind::kUnsupported, "{} is an index of version {}, and this Nopal reads version {}",
           database_.path().string(), version, kIndexVersion);
    }
    width_ = database_.number("SELECT width FROM shape");
    require_width(width);
  }

  void require_width(std::size_t width) const {
    if (width == width_) return;
    fail(ErrorKind::kInvalidArgument, "the index holds embeddings of {} dimensions, not {}", width_, width);
  }

  void add(std::int64_t id, const char* text, const char* metadata, const float* embedding) {
    const std::vector<float> unit = normalized(embedding, width_);
    const retrieval::Blob blob{{reinterpret_cast<const char*>(unit.data()), width_ * sizeof(float)}};
    if (!database_.change("INSERT OR IGNORE INTO documents VALUES(?, ?, ?, ?)", id, blob,
                          std::string_view(is_given(metadata) ? metadata : ""),
                          std::string_view(is_given(text) ? text : ""))) {
      fail(ErrorKind::kInvalidArgument, "the index already has a document {}", id);
    }
  }

  void remove(std::int64_t id) {
    if (!database_.change("DELETE FROM documents WHERE id = ?", id)) fail_missing(id);
  }

  Document get(std::int64_t id) {
    retrieval::Rows rows = database_.select("SELECT embedding, metadata, text FROM documents WHERE id = ?", id);
    if (!rows.next()) fail_missing(id);
    return {std::string(rows.bytes(2)), std::string(rows.bytes(1)), embedding_in(rows)};
  }

  std::vector<Match> nearest(const float* embedding, std::size_t top_k, double threshold) {
    const std::vector<float> unit = normalized(embedding, width_);
    std::vector<Match> matches;
    for (retrieval::Rows rows = database_.select("SELECT embedding, id FROM documents"); rows.next();) {
      const float cosine = std::transform_reduce(unit.begin(), unit.end(), embedding_in(rows).begin(), 0.0F);
      const float score = std::clamp(cosine, -1.0F, 1.0F);
      if (score >= threshold) matches.push_back({score, static_cast<int>(rows.integer(1))});
    }
    std::ranges::stable_sort(matches, std::greater(), &Match::score);
    matches.resize(std::min(top_k, matches.size()));
    return matches;
  }

  retrieval::Database& database() { return database_; }

  std::mutex mutex;

 private:
  [[noreturn]] static void fail_missing(std::int64_t id) {
    fail(ErrorKind::kNotFound, "the index has no document {}", id);
  }

  std::vector<float> embedding_in(const retrieval::Rows& rows) const {
    const std::string_view bytes = rows.bytes(0);
    if (bytes.size() != width_ * sizeof(float)) fail(ErrorKind::kBadFile, "{} is damaged", database_.path().string());
    std::vector<float> values(width_);
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  std::size_t width_;
  retrieval::Database database_;
};

template <class Work>
int use_index(cactus_index_t index, const Work& work) {
  return guard(kFailed, [&] {
    const auto self = share<VectorIndex>(index);
    const std::lock_guard lock(self->mutex);
    work(*self);
    return 0;
  });
}

// Lists for the app's buffers. None is written unless all fit.
class PendingWrites {
 public:
  template <class Item>
  void add(const Item* items, std::size_t count, Item** buffers, std::size_t* sizes, std::size_t place) {
    if (buffers == nullptr) return;
    std::size_t& size = required(sizes, "a list of sizes")[place];
    if (size < count) fail(ErrorKind::kTooLong, "a buffer is too small: it holds {}, and {} are needed", size, count);
    if (count > 0) required(buffers[place], "a buffer");
    writes_.emplace_back([copy = std::vector(items, items + count), buffer = buffers[place], &size] {
      size = std::ranges::copy(copy, buffer).out - buffer;
    });
  }

  void write() const {
    for (const auto& write : writes_) write();
  }

 private:
  std::vector<std::function<void()>> writes_;
};

}  // namespace
}  // namespace nopal::cactus

using namespace nopal;
using namespace nopal::cactus;

cactus_index_t cactus_index_init(const char* folder, size_t width) {
  return guard<void*>(nullptr, [&] {
    if (!is_given(folder)) fail(ErrorKind::kInvalidArgument, "the index needs a folder");
    if (width == 0 || width > kMaxEmbeddingWidth) {
      fail(ErrorKind::kInvalidArgument, "an embedding has 1 to {} dimensions, not {}", kMaxEmbeddingWidth, width);
    }
    return make_handle<VectorIndex>(folder, width);
  });
}

void cactus_index_destroy(cactus_index_t index) { free_handle<VectorIndex>(index); }

int cactus_index_add(cactus_index_t index, const int* ids, const char** documents, const char** metadata,
                     const float** embeddings, size_t count, size_t width) {
  return use_index(index, [&](VectorIndex& self) {
    self.require_width(width);
    retrieval::Transaction transaction(self.database());
    for (std::size_t i = 0; i < count; ++i) {
      self.add(required(ids, "the list of ids")[i], required(documents, "the list of documents")[i],
               metadata != nullptr ? metadata[i] : nullptr, required(embeddings, "the list of embeddings")[i]);
    }
    transaction.commit();
  });
}

int cactus_index_delete(cactus_index_t index, const int* ids, size_t count) {
  return use_index(index, [&](VectorIndex& self) {
    {
      retrieval::Transaction transaction(self.database());
      for (std::size_t i = 0; i < count; ++i) self.remove(required(ids, "the list of ids")[i]);
      transaction.commit();
    }
    self.database().erase_free_space();
  });
}

int cactus_index_get(cactus_index_t index, const int* ids, size_t count, char** documents, size_t* document_sizes,
                     char** metadata, size_t* metadata_sizes, float** embeddings, size_t* embedding_sizes) {
  return use_index(index, [&](VectorIndex& self) {
    PendingWrites pending;
    for (std::size_t i = 0; i < count; ++i) {
      const Document found = self.get(required(ids, "the list of ids")[i]);
      pending.add(found.text.c_str(), found.text.size() + 1, documents, document_sizes, i);
      pending.add(found.metadata.c_str(), found.metadata.size() + 1, metadata, metadata_sizes, i);
      pending.add(found.embedding.data(), found.embedding.size(), embeddings, embedding_sizes, i);
    }
    pending.write();
  });
}

int cactus_index_query(cactus_index_t index, const float** embeddings, size_t count, size_t width, const char* options,
                       int** ids, size_t* id_sizes, float** scores, size_t* score_sizes) {
  return use_index(index, [&](VectorIndex& self) {
    self.require_width(width);
    const Options fields(options);
    const std::size_t top_k = fields->integer("top_k", 1, INT32_MAX, 10);
    const double threshold = fields->number("score_threshold", -HUGE_VAL, HUGE_VAL, -1);
    PendingWrites pending;
    for (std::size_t i = 0; i < count; ++i) {
      std::vector<int> found_ids;
      std::vector<float> found_scores;
      for (const Match& match : self.nearest(required(embeddings, "the list of embeddings")[i], top_k, threshold)) {
        found_ids.push_back(match.id);
        found_scores.push_back(match.score);
      }
      pending.add(found_ids.data(), found_ids.size(), ids, id_sizes, i);
      pending.add(found_scores.data(), found_scores.size(), scores, score_sizes, i);
    }
    pending.write();
  });
}

int cactus_index_compact(cactus_index_t index) {
  return use_index(index, [](VectorIndex& self) { self.database().erase_free_space(); });
}
