// Lets the sequences of one model share the start of their prompts, such as a system prompt, so that it is read once
// and held once.
#pragma once

#include <list>
#include <mutex>
#include <span>
#include <vector>

#include "support/reporter.h"
#include "text/tokenizer/token.h"

namespace nopal::language {

class Sequence;

class PrefixCache {
 public:
  // Offers a sequence's prompt to the others. The sequence must outlive it.
  class Entry {
   public:
    Entry(PrefixCache& cache, Sequence& sequence);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Before the sequence reads a prompt, this gives it the longest start that another has, if that saves much. If
    // the other is still reading that start, it waits, as long as the reporter lets it.
    void begin_prompt(std::span<const text::Token> marks, Reporter& reporter);
    // The sequence has read all of the prompt that it will.
    void end_prompt();

   private:
    PrefixCache& cache_;
    Sequence& sequence_;
    std::list<Entry*>::iterator place_;
    // The cache's mutex guards these.
    std::vector<text::Token> marks_;
    bool is_reading_ = false;
  };

 private:
  std::mutex mutex_;
  std::list<Entry*> entries_;
};

}  // namespace nopal::language
