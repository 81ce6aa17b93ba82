#include "engine/search/embed.h"

#include "models/embedding/runner.h"
#include "plugin-api/kit/layout.h"

namespace nopal::engine {
namespace {

void require_short_enough(const embedding::Model& model, std::span<const std::string> texts) {
  const std::size_t limit = model.usage().most_tokens;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::size_t tokens =
        model.tokenize(model.usage().prompted(model.usage().plain_prompt, texts[i])).size() + limit - model.room();
    if (tokens <= limit) continue;
    fail(
        ErrorKind::kTooLong,
        R"(text {} has {} tokens, but the model reads at most {}; split it, or drop its end with --truncate ("truncate" in the API))",
        i + 1, tokens, limit);
  }
}

}  // namespace

std::uint64_t embedding_bytes(const embedding::Model& model) {
  const host::Program& program = model.program();
  // The texts of a run share its tokens, but each rounds its own up to a page.
  const std::uint32_t positions = program.limits().tokens + program.limits().sequences * kit::kPagePositions;
  return program.working_bytes() + host::SequenceState::bytes_at(program.ops(), program.limits(), positions);
}

EmbeddingResult embed(Model& model, const EmbeddingRequest& request, const EmbeddingListener& on_rows,
                      CallContext& call) {
  const auto& placed = model.placed<embedding::Model>();
  const std::size_t width = placed.head().width(), count = request.texts.size();
  const Stopwatch time;
  if (!request.truncate) require_short_enough(placed, request.texts);

  const Admission admission(model, embedding_bytes(placed), call);
  embedding::Runner runner(placed);
  std::size_t done = 0;
  const embedding::Tally tally =
      runner.embed(request.texts, placed.usage().plain_prompt, [&](std::span<const float> rows) {
        if (!on_rows(rows, width)) fail(ErrorKind::kCancelled, "cancelled");
        done += rows.size() / width;
        call.progress("embedding", static_cast<double>(done), static_cast<double>(count));
      });
  if (tally.truncated > 0) {
    call.warn(fmt::format("the model reads {} tokens of a text, so {} of the {} texts lost their ends",
                          placed.usage().most_tokens, tally.truncated, count));
  }
  EmbeddingResult result{width, tally.tokens, tally.truncated, time.seconds()};
  for (const host::Backend* backend : runner.executor().backends_used()) result.backends.emplace_back(backend->name());
  return result;
}

}  // namespace nopal::engine
