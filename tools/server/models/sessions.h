#pragma once

#include <list>
#include <mutex>
#include <string>

#include "tools/server/models/runtime.h"

namespace nopal::server {

// The sessions of one model. Each keeps the cache of its last request, so a request gets the one that has read most of
// it already.
class SessionPool {
 public:
  struct Entry {
    Owned<nopal_session> session;
    std::string text;
  };

  // A session, until it goes back.
  class Loan {
   public:
    Loan(SessionPool& pool, std::string text);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    nopal_session* get() const { return entry_.front().session.get(); }

   private:
    SessionPool& pool_;
    std::list<Entry> entry_;  // of one, which moves between lists without allocating
  };

  SessionPool(nopal_model* model, std::size_t most_kept) : model_(model), most_kept_(most_kept) {}

  // These leave alone the sessions that are lent. Trimming keeps the caches.
  void trim();
  void clear();

 private:
  std::list<Entry>::iterator choose(std::string_view text);

  nopal_model* model_;
  const std::size_t most_kept_;
  std::mutex mutex_;
  std::list<Entry> idle_;  // the longest idle first
  std::size_t lent_ = 0;
};

}  // namespace nopal::server
