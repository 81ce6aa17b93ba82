// The calls that take or give token ids.
#include <algorithm>
#include <cmath>
#include <span>

#include "sdk/cactus/model.h"

namespace nopal::cactus {
namespace {

double log_probability(std::span<const float> logits, std::uint32_t token) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return logits[token] - largest - std::log(total);
}

// The tokens from `start` on are scored. Row i of the logits predicts token i + 1.
Json score_from(const Model& model, std::span<const std::uint32_t> tokens, std::size_t start) {
  double total = 0;
  std::size_t next = 1, scored = 0;
  model.score(dump_json({{"ids", std::vector(tokens.begin(), tokens.end())}}), [&](const Matrix& logits) {
    for (std::size_t row = 0; row < logits.rows; ++row, ++next) {
      if (next < start || next >= tokens.size() || tokens[next] >= logits.width) continue;
      total += log_probability({logits.values + row * logits.width, logits.width}, tokens[next]);
      ++scored;
    }
  });
  return {{"success", true}, {"logprob", total}, {"tokens", scored}};
}

}  // namespace
}  // namespace nopal::cactus

using namespace nopal;
using namespace nopal::cactus;

int cactus_tokenize(cactus_model_t model, const char* text, uint32_t* tokens, size_t capacity, size_t* count) {
  return guard(kFailed, [&] {
    const auto self = share<OpenModel>(model);
    const Json ids = Json::parse(self->model().tokenize(dump_json({{"text", required(text, "the text")}})))["ids"];
    *required(count, "the place for the count") = ids.size();
    if (tokens == nullptr) return 0;
    if (ids.size() > capacity) return too_short(ids.size(), capacity, "tokens");
    for (const Json& id : ids) *tokens++ = id.get<std::uint32_t>();
    return 0;
  });
}

int cactus_score_window(cactus_model_t model, const uint32_t* tokens, size_t count, size_t start, size_t end,
                        size_t context, char* buffer, size_t size) {
  return respond(buffer, size, [&] {
    const auto self = share<OpenModel>(model);
    if (start >= end || end > count) {
      fail(ErrorKind::kInvalidArgument, "{} to {} is not a window of {} tokens", start, end, count);
    }
    const std::size_t before = std::min(start, context);
    return score_from(self->model(), {required(tokens, "the list of tokens") + start - before, tokens + end}, before);
  });
}

int cactus_benchmark_tokens(cactus_model_t model, const uint32_t* /*tokens*/, size_t count, size_t decode_count,
                            char* buffer, size_t size) {
  return respond(buffer, size, [&] {
    const Json request = {{"prefill", count}, {"decode", decode_count}, {"runs", 1}};
    return response_from(Json::parse(share<OpenModel>(model)->model().benchmark(dump_json(request))));
  });
}
