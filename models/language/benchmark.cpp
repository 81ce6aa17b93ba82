#include "models/language/benchmark.h"

#include <algorithm>
#include <functional>
#include <random>

#include "support/error.h"
#include "support/stopwatch.h"
#include "text/sampling/sampler.h"

namespace nopal::language {
namespace {

// Reports the steps of one run as a share of all the runs.
class RunReporter : public Reporter {
 public:
  RunReporter(Reporter& whole, std::string_view stage, std::size_t run, std::size_t runs)
      : whole_(whole), stage_(stage), run_(static_cast<double>(run)), runs_(static_cast<double>(runs)) {}

  void progress(std::string_view /*stage*/, double done, double total) override {
    whole_.progress(stage_, run_ + done / total, runs_);
  }

 private:
  Reporter& whole_;
  std::string_view stage_;
  double run_, runs_;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

template <class Spent>
Spent& add_time(std::vector<Spent>& totals, std::string_view name, double seconds) {
  auto found = std::ranges::find(totals, name, &Spent::name);
  if (found == totals.end()) {
    totals.emplace_back().name = name;
    found = totals.end() - 1;
  }
  found->seconds += seconds;
  return *found;
}

class Benchmark {
 public:
  Benchmark(Sequence& sequence, const BenchmarkOptions& options, Reporter& reporter)
      : sequence_(sequence),
        options_(options),
        reporter_(reporter),
        sampler_({}, sequence.model().vocabulary()),
        tokens_(options.depth + std::max<std::size_t>(options.prefill, 1)) {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every benchmark should read the same tokens
    for (Token& token : tokens_) token = static_cast<Token>(random() % sequence.model().vocabulary());
  }

  BenchmarkResult run() {
    sequence_.rewind(0);
    BenchmarkResult result;
    if (options_.prefill > 0) result.prefill = measure("timing prefill", options_.prefill, &Benchmark::prefill);
    if (options_.decode > 0) result.decode = measure("timing decode", options_.decode, &Benchmark::decode);
    return result;
  }

 private:
  void prefill(Reporter& reporter) { sequence_.prefill(Tokens(tokens_).subspan(options_.depth), reporter); }

  void decode(Reporter& reporter) {
    Token token = tokens_[options_.depth];
    for (std::size_t done = 0; done < options_.decode; ++done) {
      reporter.progress("", static_cast<double>(done), static_cast<double>(options_.decode));
      sequence_.step(host::Phase::kDecode, {&token, 1}, 1);
      token = sampler_.pick(sequence_.logits(0), {});
    }
  }

  void go_to_depth() {
    sequence_.rewind(options_.depth);
    sequence_.prefill(Tokens(tokens_).first(options_.depth).subspan(sequence_.size()), reporter_);
  }

  Measurement measure(std::string_view stage, std::size_t tokens, void (Benchmark::*part)(Reporter&)) {
    Measurement result;
    for (std::size_t run = 0; run <= options_.runs; ++run) {
      go_to_depth();
      RunReporter reporter(reporter_, stage, run, options_.runs + 1);
      if (options_.profile) sequence_.executor().start_profile();
      const Stopwatch time;
      (this->*part)(reporter);
      if (run == 0) continue;
      const double seconds = time.seconds();
      result.tokens_per_second.push_back(static_cast<double>(tokens) / seconds);
      if (options_.profile) add_profile(result, seconds);
    }
    result.median = median(result.tokens_per_second);
    std::ranges::stable_sort(result.by_op, std::greater(), &TimeSpent::seconds);
    return result;
  }

  // The rows of ops, and those of layers, add up to the whole run, whatever the plugins attribute.
  void add_profile(Measurement& result, double run_seconds) {
    const std::span ops = sequence_.model().program().ops();
    const std::span seconds = sequence_.executor().op_seconds();
    const auto runs = static_cast<double>(options_.runs);
    double attributed = 0, in_copies = 0, in_spans = 0;
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      add_time(result.by_op, kit::op_name(ops[i]->kind), seconds[i] / runs);
      add_time(result.by_layer, ops[i]->layer, seconds[i] / runs);
      attributed += seconds[i];
    }
    for (const host::SpanProfile& span : sequence_.executor().span_profiles()) {
      const std::string name = fmt::format("{}: {}", span.backend->name(), host::describe_layers(span.ops));
      SpanSpent& spent = add_time(result.by_span, name, span.seconds / runs);
      spent.runs += static_cast<double>(span.runs) / runs;
      spent.copy_seconds += span.copies.seconds / runs;
      spent.copied_bytes += static_cast<double>(span.copies.bytes) / runs;
      in_copies += span.copies.seconds;
      in_spans += span.seconds;
    }
    for (std::vector<TimeSpent>* totals : {&result.by_op, &result.by_layer}) {
      if (in_copies > 0) add_time(*totals, "(copies)", in_copies / runs);
      add_time(*totals, "(unattributed)", std::max(in_spans - in_copies - attributed, 0.0) / runs);
      add_time(*totals, "(between spans)", (run_seconds - in_spans) / runs);
    }
  }

  Sequence& sequence_;
  const BenchmarkOptions& options_;
  Reporter& reporter_;
  text::Sampler sampler_;
  std::vector<Token> tokens_;
};

}  // namespace

BenchmarkResult benchmark(Sequence& sequence, const BenchmarkOptions& options, Reporter& reporter) {
  const std::size_t longest = options.depth + std::max(options.prefill, options.decode);
  if (longest > sequence.model().context()) {
    fail(ErrorKind::kTooLong, "the benchmark needs {} tokens, and the context holds {}; ask for fewer", longest,
         sequence.model().context());
  }
  return Benchmark(sequence, options, reporter).run();
}

}  // namespace nopal::language
