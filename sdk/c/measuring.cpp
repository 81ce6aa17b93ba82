// How well a model predicts, and how fast it runs.
#include "models/language/benchmark.h"
#include "models/language/score.h"
#include "sdk/c/boundary.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"

namespace nopal::sdk {
namespace {

std::vector<text::Token> read_ids(const Request& request) {
  const Json& ids = request->at("ids");
  if (!ids.is_array()) request->reject("ids", "a list of token ids");
  std::vector<text::Token> tokens;
  for (const Json& id : ids) {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() > INT32_MAX) {
      fail(ErrorKind::kInvalidArgument, "item {} of the ids is {:.80}, not a token id", tokens.size() + 1,
           dump_json(id));
    }
    tokens.push_back(id.get<text::Token>());
  }
  return tokens;
}

language::BenchmarkOptions read_benchmark_options(const Request& request) {
  language::BenchmarkOptions options;
  options.prefill = request->integer("prefill", 0, INT32_MAX, options.prefill);
  options.decode = request->integer("decode", 0, INT32_MAX, options.decode);
  options.depth = request->integer("depth", 0, INT32_MAX, options.depth);
  options.runs = request->integer("runs", 1, INT32_MAX, options.runs);
  options.profile = request->boolean("profile", false);
  return options;
}

Json describe(const std::vector<language::TimeSpent>& times) {
  Json items = Json::array();
  for (const auto& [name, seconds] : times) items.push_back({{"name", name}, {"ms", rounded(seconds * 1e3, 3)}});
  return items;
}

Json describe(const std::vector<language::SpanSpent>& spans) {
  Json items = Json::array();
  for (const language::SpanSpent& span : spans) {
    items.push_back({{"name", span.name},
                     {"ms", rounded(span.seconds * 1e3, 3)},
                     {"runs", rounded(span.runs, 1)},
                     {"copy_ms", rounded(span.copy_seconds * 1e3, 3)},
                     {"copied_bytes", std::llround(span.copied_bytes)}});
  }
  return items;
}

void add_part(Json& result, const std::string& part, std::size_t tokens,
              const std::optional<language::Measurement>& measurement) {
  result[part + "_tokens"] = tokens;
  result[part + "_tps"] = measurement ? Json(rounded(measurement->median, 2)) : Json();
  Json& runs = result[part + "_runs"] = Json::array();
  if (!measurement) return;
  for (const double speed : measurement->tokens_per_second) runs.push_back(rounded(speed, 2));
  if (measurement->by_op.empty()) return;
  result["profile"][part] = {{"ops", describe(measurement->by_op)},
                             {"layers", describe(measurement->by_layer)},
                             {"spans", describe(measurement->by_span)}};
}

void add_backends(Json& result, const std::vector<const host::Backend*>& backends) {
  std::string names, kernels;
  for (const host::Backend* backend : backends) {
    const char* separator = backend == backends.front() ? "" : " + ";
    names += fmt::format("{}{}", separator, backend->name());
    kernels += fmt::format("{}{}", separator, backend->device().description);
  }
  result["backend"] = names;
  result["kernels"] = kernels;
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_score(nopal_model* model, const char* request, nopal_logits_callback on_logits, void* user,
                         nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const std::vector<text::Token> tokens = read_ids(Request(request, "the request", {"ids"}));
    const std::size_t width = self->placed().vocabulary();
    const auto sink = [&](std::span<const float> logits) {
      if (on_logits == nullptr || on_logits(user, logits.data(), logits.size() / width, width) == 0) return;
      fail(ErrorKind::kCancelled, "cancelled");
    };
    const std::optional<double> perplexity = language::score(self->placed(), tokens, sink, call);
    return Json{{"perplexity", perplexity ? Json(*perplexity) : Json()}, {"tokens", tokens.size()}};
  });
}

nopal_status nopal_benchmark(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const language::BenchmarkOptions options =
        read_benchmark_options(Request(request, "the request", {"prefill", "decode", "depth", "runs", "profile"}));
    language::Sequence sequence(self->placed());
    const language::BenchmarkResult measured = language::benchmark(sequence, options, call);

    Json figures = describe_memory();
    figures["load_ms"] = rounded(self->load_seconds() * 1e3, 3);
    figures["threads"] = self->runtime().host.team().size();
    figures["depth"] = options.depth;
    add_backends(figures, sequence.executor().backends_used());
    add_part(figures, "prefill", options.prefill, measured.prefill);
    add_part(figures, "decode", options.decode, measured.decode);
    return figures;
  });
}
