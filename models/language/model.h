// A language model placed on backends. Any number of sessions may run it at once.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "host/execution/program.h"
#include "models/language/generation/batcher.h"
#include "models/language/generation/prefix_cache.h"
#include "models/language/model_file.h"
#include "support/reporter.h"

namespace nopal::language {

// Enough for the kernels to reach their peak, and few enough to keep scratch memory small and cancelling prompt.
constexpr std::uint32_t kStepTokens = 120;
// The most drafted tokens that one step verifies.
constexpr std::uint32_t kMaxDraftLength = 7;
static_assert(kMaxDraftLength < NPL_MAX_UNDO, "a fixed state must be able to undo a whole draft");

class Model {
 public:
  // The runtime and the file must outlive the model. `context` is at most the family's.
  Model(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context);

  // Times its layers on each backend, for the models that are placed afterwards.
  static void measure(const host::Runtime& runtime, const ModelFile& file, std::uint32_t context, Reporter& reporter);

  const ModelFile& file() const { return file_; }
  const kit::Graph& graph() const { return network_.graph; }
  std::uint32_t context() const { return context_; }
  std::uint32_t vocabulary() const { return file_.family().vocabulary; }

  // Plugins trust their token ids, so those from outside are checked here.
  void require_known(std::span<const text::Token> tokens) const;

  // For generating: it gives the logits of a token and its draft.
  const host::Program& program() const { return batcher().program(); }
  Batcher& batcher() const { return *current_; }
  PrefixCache& prefixes() const { return prefixes_; }
  host::Memory& memory() const { return runtime_.memory(); }
  // The same ops, for steps that want up to `wanted` rows of logits.
  host::Program compile(std::uint32_t wanted) const;
  // Whether an accepted draft gives the very logits that single steps would.
  bool can_draft() const;
  // Such as a convolution's, which can be rewound only within the last step, or to a checkpoint.
  bool has_fixed_state() const { return has_fixed_state_; }

  // From now on, `program` also gives the hidden states after a few layers. It is not so from the start because they
  // cost memory, and an accelerator may refuse them. Sequences that exist keep the program that they have.
  void start_tapping() const;
  // Such a program for a batch, with one row of logits a sequence.
  host::Program compile_tapped_batch(std::uint32_t sequences) const;
  // Of all those states together.
  std::size_t hidden_width() const;

 private:
  const host::Runtime& runtime_;
  const ModelFile& file_;
  std::uint32_t context_;
  Network network_;
  bool has_fixed_state_;
  host::Program program_;
  mutable Batcher batcher_{program_};
  mutable PrefixCache prefixes_;
  mutable std::mutex mutex_;
  mutable std::optional<host::Program> tapped_;
  mutable std::optional<Batcher> tapped_batcher_;
  mutable std::atomic<Batcher*> current_ = &batcher_;
};

}  // namespace nopal::language
