// Phi-3, Phi-3.5-mini and Phi-4-mini: Llama with LongRoPE, which may turn only part of a head.
#include "models/language/families/configuration.h"
#include "models/language/families/llama.h"
#include "models/language/families/rope.h"

namespace nopal::language {
namespace {

// transformers changes to the long factors when a text outgrows the short ones, which spoils the keys in its cache.
// Here the context decides once, so a result does not depend on how a text is divided into steps.
class Phi3 : public Llama {
 public:
  explicit Phi3(const JsonFields& config) : Phi3(config, false) {
    const std::uint32_t limit = short_rope_context(config);
    if (limit == 0 || limit >= context) return;
    short_context_ = limit;
    long_.reset(new Phi3(config, true));
  }

  const Family& for_context(std::uint32_t tokens) const override {
    return tokens > short_context_ && long_ ? *long_ : *this;
  }
  std::uint32_t default_context() const override { return short_context_; }

 private:
  Phi3(const JsonFields& config, bool is_long) : Llama(config, read_attention(config)), short_context_(context) {
    for (Attention& attention : attention_) {
      head_layout = read_partial_rope(config, attention, is_long);
      // Published files give a window that is longer than the context, for which a ring would be reserved whole.
      if (config.find("sliding_window") != nullptr && read_window(config) < context)
        attention.window = read_window(config);
    }
  }

  std::uint32_t short_context_;
  std::unique_ptr<Phi3> long_;
};

}  // namespace

constinit const FamilyType kPhi3{"phi3", make_family<Phi3>,
                                 R"({"rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})"};

}  // namespace nopal::language
