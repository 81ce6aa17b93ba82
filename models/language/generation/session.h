// One conversation with a model: the decoding loop, and the cache that it keeps between requests.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "models/language/generation/drafter.h"
#include "text/sampling/constraint.h"

namespace nopal::language {

// Follows the model's own choices, to judge them. It must not allocate.
class TokenObserver {
 public:
  virtual ~TokenObserver() = default;

  // The next token is about to be picked from this row of the sequence's last step.
  virtual void before_pick(Sequence& sequence, std::size_t row) = 0;
  // False ends the answer, as if it were cancelled.
  virtual bool after_pick(Token token) = 0;
  // The constraint left no choice, so the model was not asked.
  virtual void after_forcing(Token /*token*/) {}
};

struct GenerationOptions {
  text::SamplingOptions sampling;
  std::size_t max_tokens = std::numeric_limits<std::size_t>::max();  // at least 1; the context bounds it too
  bool draft = true;                                                 // changes the speed, never the answer
  bool stop_repetition = true;
  TokenObserver* observer = nullptr;
  text::Constraint* constraint = nullptr;
  std::vector<Token> markers;  // the special tokens that are spelled in the text; the others are left out
  Insertions insertions;
  std::vector<text::LogitBias> first_token_bias;  // of tokens in the vocabulary
  // Waits for room in the memory budget, given what the session holds already. Without it, nothing waits.
  std::function<host::Memory::Charge(std::uint64_t bytes, std::uint64_t held)> admit;
};

enum class FinishReason { kStop, kLength, kRepetition, kCancelled };

struct Usage {
  std::size_t cached_tokens = 0;   // of the prompt, kept from earlier requests
  std::size_t prefill_tokens = 0;  // of the prompt, computed now
  std::size_t decode_tokens = 0;   // the token that ends an answer included
  std::size_t forced_tokens = 0;   // of those
  std::size_t drafted_tokens = 0;
  std::size_t accepted_tokens = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
  std::vector<const host::Backend*> backends;
};

struct Completion : Usage {
  std::vector<host::BackendExclusion> setbacks;  // backends that some of its steps did without
  std::string text;                              // exactly what was streamed
  FinishReason finish_reason = FinishReason::kCancelled;
};

// Called after every token with the new text, which is whole characters and may be empty. False cancels.
using TextSink = std::function<bool(std::string_view)>;

// For one thread at a time. It stays usable after a request is cancelled or fails. Sessions of one model that generate
// at once share their steps.
class Session {
 public:
  explicit Session(const Model& model, DraftHelper draft_helper = {});

  // The reporter hears of the prompt's progress, and can cancel there. A free decode step allocates nothing.
  Completion generate(Tokens prompt, const GenerationOptions& options, const TextSink& sink, Reporter& reporter);

  // Gives back scratch memory and the model's mapped pages. The next request takes what it needs again.
  void trim(bool drop_cache);

  void save(const Path& path);
  void restore(const Path& path, Reporter& reporter);

 private:
  void reserve(std::size_t end, const GenerationOptions& options);
  void release(bool drop_cache);

  Batcher& batcher_;
  Sequence sequence_;
  Drafter drafter_;
  PrefixCache::Entry prefix_;
  TicketLock in_use_;  // so that the runtime, from another thread, trims only an idle session
  host::Memory::Holder holder_;
};

}  // namespace nopal::language
