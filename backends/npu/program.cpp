#include "backends/npu/program.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "backends/npu/lower.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::npu {
namespace {

// The options and the phases choose the buckets, and neither need be in the cache's key.
std::string cache_variant(std::span<const Bucket> buckets) {
  std::string variant = "graphs";
  for (const Bucket& bucket : buckets) {
    for (const std::uint32_t size : {bucket.tokens, bucket.wanted, bucket.past, bucket.read_only})
      variant.append("-").append(std::to_string(size));
  }
  return variant;
}

}  // namespace

template <class Work>
void Program::surviving_restart(Work work) {
  for (bool is_first = true;; is_first = false) {
    try {
      return work();
    } catch (const Restarted&) {
      executable_.reset();
      for (Program* program : backend_.programs) program->executable_.reset();
      backend_.device->reconnect();
      if (!is_first) throw;
      backend_.host.warn(&backend_.host, "the device restarted, so its graphs are loaded again");
    }
  }
}

Program::Program(Backend& backend, const npl_span& span)
    : backend_(backend),
      span_(span),
      buckets_(plan_buckets(span, backend.traits.token_buckets, backend.traits.context_buckets)),
      graphs_(buckets_.size()),
      row_bytes_(kit::round_up(Staging::row_floats(span) * sizeof(float), kit::kLineBytes)) {
  const npl_host& host = backend.host;
  const auto* expander = static_cast<const npl_ext_weights*>(host.extension(&host, NPL_EXT_WEIGHTS));
  if (expander == nullptr) throw std::runtime_error("the host lacks the extension " NPL_EXT_WEIGHTS);
  const Progress progress(host);
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    progress.begin(0, 1);
    const Graph& graph = graphs_[i];
    const Ports& ports = ports_.emplace_back(lower(span, buckets_[i], *expander, Builder(graphs_[i], constants_)));
    std::size_t bytes = row_bytes_;
    for (std::size_t input = 0; input < graph.inputs.size(); ++input) {
      if (ports.feeds[input].kind != Feed::kPast)
        bytes += backend.traits.buffer_bytes(graph.shape(graph.inputs[input]));
    }
    for (const Id id : graph.outputs) bytes += backend.traits.buffer_bytes(graph.shape(id));
    scratch_bytes_ = std::max(scratch_bytes_, bytes);
    buffers_.resize(std::max(buffers_.size(), graph.inputs.size() + graph.outputs.size()));
  }
  copies_.emplace(*backend.device, backend.traits, ports_, graphs_);
  surviving_restart([&] { load_or_compile(progress); });
  backend.programs.push_back(this);
}

Program::~Program() { std::erase(backend_.programs, this); }

void Program::load_or_compile(const Progress& progress) {
  const npl_host& host = backend_.host;
  const auto* cache = static_cast<const npl_ext_cache*>(host.extension(&host, NPL_EXT_CACHE));
  const std::string variant = cache_variant(buckets_);
  copies_->forget();

  // A device that is busy or has restarted is no reason to drop the entry.
  std::exception_ptr interruption;
  auto restore = [&](std::span<const std::byte> saved) {
    try {
      executable_ = backend_.device->restore(graphs_, saved, progress);
    } catch (const Restarted&) {
      interruption = std::current_exception();
    } catch (const Failure& failure) {
      if (failure.status != NPL_BUSY && failure.status != NPL_CANCELLED) throw;
      interruption = std::current_exception();
    }
  };
  const npl_cache_reader reader = [](void* argument, const void* data, std::uint64_t bytes) {
    npl_message ignored;  // compiling again either fixes the fault or reports it
    return kit::guarded(
        &ignored, [&] { (*static_cast<decltype(restore)*>(argument))({static_cast<const std::byte*>(data), bytes}); });
  };
  if (cache != nullptr && cache->load(&host, &span_, variant.c_str(), reader, &restore) == NPL_OK) {
    if (interruption) std::rethrow_exception(interruption);
    return;
  }

  executable_ = backend_.device->compile(graphs_, progress);
  if (cache == nullptr) return;
  npl_message fault;
  const npl_status status = kit::guarded(&fault, [&] {
    const std::vector<std::byte> saved = executable_->save();
    if (!saved.empty()) cache->store(&host, &span_, variant.c_str(), saved.data(), saved.size());
  });
  if (status == NPL_OK) return;
  host.warn(&host, ("a span will be compiled again at the next start: " + std::string(fault.text)).c_str());
}

void Program::run(const npl_run& run) {
  const npl_sequence& step = *run.sequences[0];
  const bool has_id = backend_.is_told_of_sequences && NPL_HAS(&step, npl_sequence, id);
  const std::size_t copy = copies_->choose(has_id ? step.id : 0);
  // A span for decode has no bucket for a long step.
  for (Piece piece{}; piece.tokens_before < step.tokens;) {
    const std::uint32_t tokens = std::min(buckets_.back().tokens, step.tokens - piece.tokens_before);
    const std::uint32_t later = step.tokens - piece.tokens_before - tokens;
    const std::uint32_t wanted = std::min(tokens, step.wanted - std::min(step.wanted, later));
    piece.step = {sizeof(npl_sequence), step.position + piece.tokens_before, tokens, wanted, step.states};
    surviving_restart([&] { run_piece(run, piece, copy); });
    piece.tokens_before += tokens;
    piece.wanted_before += wanted;
  }
}

void Program::run_piece(const npl_run& run, const Piece& piece, std::size_t copy) {
  const std::size_t chosen = choose_bucket(span_, buckets_, piece.step);
  const Graph& graph = graphs_[chosen];
  const Ports& ports = ports_[chosen];
  const auto has_rows = [&](kit::Tensor tensor) { return tensor->rows == NPL_ROWS_TOKENS || piece.step.wanted > 0; };
  if (ports.stores.empty() && ports.histories.empty() &&
      std::none_of(span_.outputs, span_.outputs + span_.output_count, has_rows))
    return;
  if (!executable_) load_or_compile({});

  const Traits& traits = backend_.traits;
  auto* row = static_cast<float*>(run.scratch);
  std::byte* spare = static_cast<std::byte*>(run.scratch) + row_bytes_;
  const auto place = [&](Id id) { return std::exchange(spare, spare + traits.buffer_bytes(graph.shape(id))); };
  const std::span inputs(buffers_.data(), graph.inputs.size());
  const std::span outputs(buffers_.data() + inputs.size(), graph.outputs.size());
  const Invocation call{chosen, copy, inputs, outputs};
  const Staging staging(span_, run, piece, buckets_[chosen], row);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (ports.feeds[i].kind == Feed::kPast) {
      inputs[i] = copies_->update(*executable_, call, i, piece.step, row);
    } else {
      inputs[i] = place(graph.inputs[i]);
      staging.fill(ports.feeds[i], graph.shape(graph.inputs[i]), {inputs[i], traits.element_bytes});
    }
  }
  std::ranges::transform(graph.outputs, outputs.begin(), place);

  executable_->execute(call);

  const auto of = [&](const Result& result) { return Elements(outputs[result.output], traits.element_bytes); };
  for (std::size_t i = 0; i < span_.output_count; ++i) staging.take(i, of(ports.results[i]), ports.results[i].scale);
  for (const Store& store : ports.stores) staging.store(store, of(store.keys), of(store.values));
  for (const History& history : ports.histories) staging.store(history, of(history.rows));
}

}  // namespace nopal::npu
