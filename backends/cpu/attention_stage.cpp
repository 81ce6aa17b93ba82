#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

// Up to this many rows, there are too few queries to occupy the threads, so the positions are split between them too.
constexpr std::size_t kFewRows = 2;
// The rows of a task go through one chunk after another together, while it is in the cache.
constexpr std::size_t kRowsPerTask = 4;
constexpr std::size_t kMaxTaskQueries = 32;
constexpr std::size_t kSoftmaxFloats = kit::kLineBytes / sizeof(float);

std::size_t most_chunks(const npl_limits& limits) { return kit::ceil_div(limits.context, kChunkPositions); }

class Attention {
 public:
  explicit Attention(const Context& context)
      : context_(context),
        step_(context.steps[0]),
        state_(*step_.op->state),
        options_(kit::parameters<npl_attention>(*step_.op)),
        listed_(options_.listed_heads, options_.listed_head_count),
        width_(state_.width),
        group_(step_.op->inputs[0]->width / width_ / state_.heads),
        biases_(step_.op->input_count > 1 ? step_.op->inputs[1]->width / (group_ * state_.heads) : 0),
        tapped_(listed_.empty() ? 0 : step_.op->outputs[1]->width / listed_.size()) {}

  void run() const {
    std::size_t first = static_cast<std::size_t>(-1), end = 0;
    if (context_.rows.size() <= kFewRows) {
      for (std::size_t row = 0; row < context_.rows.size(); ++row) {
        first = std::min(first, chunks(row).first);
        end = std::max(end, chunks(row).second);
      }
    }
    if (end > first && end - first > 1) {
      run_by_chunks(first, end - first);
    } else {
      run_by_rows();
    }
  }

 private:
  // The queries of one head of the state are numbered row * group + member.
  struct Queries {
    std::size_t head;
    std::size_t begin;
    std::size_t end;
  };

  struct Share {
    PartialSoftmax* softmax;
    float* sum;
  };

  void run_by_rows() const {
    const std::size_t queries = context_.rows.size() * group_;
    const std::size_t per_task = std::min({kRowsPerTask * group_, kMaxTaskQueries, queries});
    const std::size_t tasks = kit::ceil_div(queries, per_task);
    kit::parallel_for(context_.host, tasks * state_.heads, [&](std::size_t task, std::size_t) {
      const std::size_t begin = task % tasks * per_task;
      attend_whole({task / tasks, begin, std::min(queries, begin + per_task)});
    });
  }

  void attend_whole(const Queries& queries) const {
    std::size_t first = static_cast<std::size_t>(-1), end = 0;
    for (std::size_t row = queries.begin / group_; row * group_ < queries.end; ++row) {
      first = std::min(first, chunks(row).first);
      end = std::max(end, chunks(row).second);
    }
    PartialSoftmax running[kMaxTaskQueries] = {}, softmaxes[kMaxQueries];
    alignas(kit::kLineBytes) float sums[kMaxQueries][kMaxHeadWidth];
    for (std::size_t chunk = first; chunk < end; ++chunk) {
      attend(
          queries, chunk, [&](std::size_t, std::size_t slot) { return Share{&softmaxes[slot], sums[slot]}; },
          [&](std::size_t query, const Share& share) {
            merge(running[query - queries.begin], output(queries.head, query), share);
          });
    }
    for (std::size_t query = queries.begin; query < queries.end; ++query)
      finish(running[query - queries.begin], queries.head, query);
  }

  void run_by_chunks(std::size_t first, std::size_t count) const {
    const std::size_t queries = context_.rows.size() * group_;
    const auto share_of = [&](std::size_t head, std::size_t chunk, std::size_t query) {
      float* start = context_.plan.shared_workspace.at(context_.run) +
                     ((head * count + chunk - first) * queries + query) * (kSoftmaxFloats + width_);
      return Share{reinterpret_cast<PartialSoftmax*>(start), start + kSoftmaxFloats};
    };
    kit::parallel_for(context_.host, count * state_.heads, [&](std::size_t task, std::size_t) {
      const std::size_t head = task / count, chunk = first + task % count;
      attend(
          {head, 0, queries}, chunk, [&](std::size_t query, std::size_t) { return share_of(head, chunk, query); },
          [](std::size_t, const Share&) {});
    });
    kit::parallel_for(context_.host, state_.heads * queries, [&](std::size_t task, std::size_t) {
      const std::size_t head = task / queries, query = task % queries;
      PartialSoftmax running{};
      for (auto [chunk, end] = chunks(query / group_); chunk < end; ++chunk)
        merge(running, output(head, query), share_of(head, chunk, query));
      finish(running, head, query);
    });
  }

  // Attends over one chunk for those queries that see any of it, a few of one sequence at a time.
  template <class Place, class Done>
  void attend(const Queries& queries, std::size_t chunk, Place place, Done done) const {
    const auto start = static_cast<std::uint32_t>(chunk * kChunkPositions);
    Query batch[kMaxQueries];
    std::size_t numbers[kMaxQueries], count = 0;
    const npl_sequence* sequence = nullptr;
    const auto flush = [&] {
      if (count == 0) return;
      const bool cold = chunk == 0 && sequence->tokens <= kFewRows;
      context_.kernels.attend(
          {&state_, sequence->states[state_.id], queries.head, start, options_.scale, cold, biases_ / 2, tapped_,
           step_.op->weight_count > 0 ? *kit::floats(step_.op->weights[0]) : 0},
          batch, count);
      for (std::size_t i = 0; i < count; ++i) done(numbers[i], Share{batch[i].softmax, batch[i].sum});
      count = 0;
    };
    for (std::size_t query = queries.begin; query < queries.end; ++query) {
      const std::size_t row = query / group_;
      const kit::PositionRange seen = visible(row);
      const std::uint32_t begin = std::max(seen.begin, start),
                          end = std::min<std::uint32_t>(seen.end, start + kChunkPositions);
      if (begin >= end) continue;
      if (count == kMaxQueries || sequence != context_.rows[row].sequence) flush();
      sequence = context_.rows[row].sequence;
      const Share share = place(query, count);
      numbers[count] = query;
      batch[count++] = {step_.a.at(context_.run, row) + offset(queries.head, query),
                        begin,
                        end,
                        share.softmax,
                        share.sum,
                        context_.rows[row].position,
                        biases(queries.head, query),
                        scores(queries.head, query)};
    }
    flush();
  }

  void merge(PartialSoftmax& running, float* sum, const Share& share) const {
    if (running.total != 0) return context_.kernels.merge(running, sum, *share.softmax, share.sum, width_);
    running = *share.softmax;
    std::copy_n(share.sum, width_, sum);
  }

  void finish(const PartialSoftmax& softmax, std::size_t head, std::size_t query) const {
    if (float* tap = scores(head, query)) finish_probabilities(softmax, head, query, tap);
    float* sum = output(head, query);
    if (softmax.total != 0) return context_.kernels.scale(sum, 1 / softmax.total, width_, sum);
    std::fill_n(sum, width_, 0.0F);
  }

  void finish_probabilities(const PartialSoftmax& softmax, std::size_t head, std::size_t query, float* tap) const {
    const kit::PositionRange seen = visible(query / group_);
    const std::size_t begin = std::min<std::size_t>(seen.begin, tapped_),
                      end = std::min<std::size_t>(seen.end, tapped_);
    std::fill(tap, tap + begin, 0.0F);
    context_.kernels.normalize(softmax, tap + begin, end - begin);
    std::fill(tap + end, tap + tapped_, 0.0F);
    for (std::size_t i = 0; i < listed_.size(); ++i) {
      float* repeat = step_.probabilities.at(context_.run, query / group_) + i * tapped_;
      if (listed_[i] == query_head(head, query) && repeat != tap) std::copy_n(tap, tapped_, repeat);
    }
  }

  const float* biases(std::size_t head, std::size_t query) const {
    return biases_ == 0 ? nullptr : step_.b.at(context_.run, query / group_) + query_head(head, query) * biases_;
  }
  // A listed head's scores are stored in its output, and turned into probabilities later.
  float* scores(std::size_t head, std::size_t query) const {
    if (listed_.empty()) return nullptr;
    const std::size_t index = std::find(listed_.begin(), listed_.end(), query_head(head, query)) - listed_.begin();
    return index == listed_.size() ? nullptr : step_.probabilities.at(context_.run, query / group_) + index * tapped_;
  }

  kit::PositionRange visible(std::size_t row) const {
    return kit::visible_positions(*step_.op, *context_.rows[row].sequence, context_.rows[row].position);
  }
  std::pair<std::size_t, std::size_t> chunks(std::size_t row) const {
    const kit::PositionRange seen = visible(row);
    return {seen.begin / kChunkPositions, kit::ceil_div(seen.end, kChunkPositions)};
  }
  std::size_t query_head(std::size_t head, std::size_t query) const { return head * group_ + query % group_; }
  std::size_t offset(std::size_t head, std::size_t query) const { return query_head(head, query) * width_; }
  float* output(std::size_t head, std::size_t query) const {
    return step_.y.at(context_.run, query / group_) + offset(head, query);
  }

  const Context& context_;
  const Step& step_;
  const npl_state& state_;
  const npl_attention& options_;
  std::span<const std::uint32_t> listed_;
  std::size_t width_;
  std::size_t group_;
  std::size_t biases_;  // for each head
  std::size_t tapped_;  // positions
};

}  // namespace

std::size_t attention_workspace_bytes(const npl_op& op, const npl_limits& limits) {
  const std::size_t heads = op.inputs[0]->width / op.state->width;
  return kFewRows * heads * most_chunks(limits) * (kSoftmaxFloats + op.state->width) * sizeof(float);
}

void run_attention(const Context& context) {
  OpTimer timer(context.run.op_seconds);
  Attention(context).run();
  timer.charge(context.steps[0], timer.lap());
}

}  // namespace nopal::cpu
