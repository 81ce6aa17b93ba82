#pragma once

#include <list>
#include <mutex>
#include <string>

#include "tools/server/models/runtime.h"

namespace nopal::server {

// The sessions of one model. Each keeps the KV cache of its last request, so a request gets the session that shares the
// longest prefix with it.
class SessionPool {
 public:
  struct Entry {
    Session session;
    std::string text;
  };

  // The session returns to the pool when this is destroyed.
  class Lease {
   public:
    Lease(SessionPool& pool, std::string text);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const Session* operator->() const { return &entry_.front().session; }

   private:
    SessionPool& pool_;
    std::list<Entry> entry_;  // a list, so that returning the entry cannot fail to allocate
  };

  SessionPool(Model model, std::size_t max_sessions) : model_(std::move(model)), max_sessions_(max_sessions) {}

  // It keeps the caches, and leaves alone the sessions that are in use.
  void trim();

 private:
  std::list<Entry>::iterator choose(std::string_view text);

  const Model model_;
  const std::size_t max_sessions_;
  std::mutex mutex_;
  std::list<Entry> idle_;  // the longest idle first
  std::size_t leased_ = 0;
};

}  // namespace nopal::server
