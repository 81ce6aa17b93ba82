// The ways in which a model's chat API departs from OpenAI's first one. They are learnt from its replies, because the
// same address may serve models that differ.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_fwd.h"

namespace nopal::router {

// For one request, through all its tries.
class Quirks {
 public:
  // `known` is the endpoint's, and gets what is learnt.
  Quirks(std::atomic<unsigned>& known, std::int64_t reasoning_tokens)
      : known_(known), bits_(known), reasoning_tokens_(reasoning_tokens) {}

  // The body as this model takes it. `dropped` gets the names of the options that it has lost.
  Json adapt(Json body, std::vector<std::string>& dropped) const;
  bool reasons() const;

  // These return whether the next try will differ.
  bool learn_from_refusal(std::string_view message, const Json& sent);
  bool learn_that_it_reasons();

 private:
  bool has(unsigned quirk) const { return (bits_ >> quirk & 1) != 0; }
  bool learn(unsigned quirk, bool is_lasting = true);

  std::atomic<unsigned>& known_;
  unsigned bits_;
  std::int64_t reasoning_tokens_;
};

}  // namespace nopal::router
