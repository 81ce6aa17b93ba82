// The index of a file or folder that chats answer from. All the sessions of a runtime share it, and its embedder.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/search/index.h"

namespace nopal::engine {

// Other sessions, and the app, may be using an index. This waits for them.
class IndexLock {
 public:
  IndexLock(Index& index, Reporter& reporter);
  IndexLock(const IndexLock&) = delete;
  IndexLock& operator=(const IndexLock&) = delete;
  ~IndexLock() { index_.busy = false; }

 private:
  Index& index_;
};

// Any thread may use it.
class FollowedIndex {
 public:
  // As Index takes them.
  FollowedIndex(const std::shared_ptr<Model>& model, const Path& path, const Path& file, const std::string& encoding,
                Reporter& reporter);
  FollowedIndex(const FollowedIndex&) = delete;
  FollowedIndex& operator=(const FollowedIndex&) = delete;
  ~FollowedIndex() { is_closing_ = true; }

  // To search, under an IndexLock.
  Index& index() { return reader_; }
  // Brings the index up to date on another thread, and waits only a moment for that. False if it is still behind.
  bool sync_in_background(Reporter& reporter);

 private:
  using Clock = std::chrono::steady_clock;
  using Warnings = std::vector<std::string>;

  Warnings sync();

  const std::function<std::unique_ptr<Index>(Reporter&)> open_writer_;
  Index reader_;
  std::unique_ptr<Index> writer_;  // a second connection, so that a search never waits for it
  std::atomic<bool> is_closing_ = false;
  std::mutex mutex_;
  Clock::time_point started_;
  std::future<Warnings> syncing_;  // last, because destroying it waits for the thread
};

}  // namespace nopal::engine
