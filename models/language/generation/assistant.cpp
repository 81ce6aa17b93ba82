#include "models/language/generation/assistant.h"

#include <cmath>
#include <cstring>

#include "plugin-api/kit/experts.h"

namespace nopal::language {
namespace {

enum AssistantOutput { kClusterLogits, kNextState, kRoutes };

AssistantNetwork network_for(const AssistantShape& shape, const cact::Reader& reader, const Model& target) {
  const AssistantTarget theirs{target.graph(), target.file().lookup()};
  return {shape, cact::Component(reader, kAssistantComponent).lookup(), &theirs};
}

std::vector<kit::Tensor> assistant_outputs(const AssistantNetwork& network) {
  std::vector outputs{network.logits, network.next_state};
  if (network.routes != nullptr) outputs.push_back(network.routes);
  return outputs;
}

}  // namespace

AssistantShape Assistant::require_fit(const cact::Reader& reader, const ModelFile& target) {
  AssistantShape shape(JsonFields(cact::Component(reader, kAssistantComponent).settings(), reader.name()).at("config"));
  const Family& family = target.family();
  if (family.has_assistant && family.width == shape.target_width && family.vocabulary == shape.text->vocabulary)
    return shape;
  fail(ErrorKind::kInvalidArgument, "{} cannot draft for {}, because it is the assistant of another model",
       reader.name(), target.reader().name());
}

Assistant::Assistant(const host::Runtime& runtime, const cact::Reader& reader, const Model& target)
    : reader_(reader),
      shape_(require_fit(reader, target.file())),
      network_(network_for(shape_, reader, target)),
      program_(runtime, network_.graph.ops(), assistant_outputs(network_),
               kit::make_limits(1, 1, 1, target.context())) {
  if (shape_.clusters == 0) return;
  const std::span bytes = cact::Component(reader, kAssistantComponent).blob("token_ordering");
  if (bytes.size() != target.vocabulary() * sizeof(Token))
    fail(ErrorKind::kBadFile, "{} does not order every token", reader.name());
  clustered_tokens_.resize(target.vocabulary());
  std::memcpy(clustered_tokens_.data(), bytes.data(), bytes.size());
  target.require_known(clustered_tokens_);
}

double Assistant::bytes_per_guess() const {
  double bytes = 0;
  for (const kit::Op op : program_.ops()) {
    const double share =
        op->kind == NPL_OP_EXPERT_MATMUL ? static_cast<double>(shape_.scored_clusters) / shape_.clusters : 1;
    if (kit::is_matmul(*op)) bytes += share * static_cast<double>(op->weights[0]->bytes);
  }
  return bytes;
}

AssistantSource::AssistantSource(const Assistant& assistant, Sequence& target)
    : assistant_(assistant),
      target_(target),
      executor_(assistant.program_),
      view_(assistant.network_.graph, assistant.program_.limits()),
      inputs_(assistant.program_.inputs(), assistant.program_.limits()),
      outputs_(assistant.program_.outputs(), assistant.program_.limits()),
      logits_(assistant.clustered_tokens_.size()) {}

void AssistantSource::start_request(text::SamplingOptions sampling, Tokens /*prompt*/) {
  sample_with(std::move(sampling), target_.model().vocabulary());
}

void AssistantSource::begin(Tokens history, const text::Sampler& sampler) {
  const std::span state = target_.final_state();
  last_token_.reset();
  if (state.empty() || target_.size() + 1 != history.size()) return;
  last_token_ = history.back();
  follow(history, sampler);
  std::ranges::copy(state, input(assistant_.network_.state).begin());
  for (const auto& [table, frequencies] : assistant_.network_.angles) {
    const std::span values = input(table);
    for (std::size_t i = 0; i < frequencies->size(); ++i) {
      const float angle = static_cast<float>(target_.size()) * (*frequencies)[i];
      values[i] = std::cos(angle);
      values[frequencies->size() + i] = std::sin(angle);
    }
  }
}

std::optional<Guess> AssistantSource::next() {
  if (!last_token_) return std::nullopt;
  const Guess guess = guess_from(logits_after(*last_token_));
  last_token_ = guess.token;
  return guess;
}

std::span<float> AssistantSource::logits_after(Token token) {
  const AssistantNetwork& network = assistant_.network_;
  std::memcpy(input(network.token).data(), &token, sizeof token);
  view_.view(target_.state(), network.target_caches);
  executor_.run(host::Phase::kDecode, std::array{host::Step{&view_, 1, 1}}, inputs_.buffers(), outputs_.buffers());
  std::ranges::copy(outputs_.rows(kNextState, 0, 1), input(network.state).begin());
  const std::span scored = outputs_.rows(kClusterLogits, 0, 1);
  if (network.routes == nullptr) return scored;

  const std::size_t size = logits_.size() / assistant_.shape_.clusters;
  std::ranges::fill(logits_, -HUGE_VALF);
  kit::for_each_slot(outputs_.rows(kRoutes, 0, 1), scored.size() / size, [&](std::size_t slot, std::size_t cluster) {
    for (std::size_t i = 0; i < size; ++i)
      logits_[assistant_.clustered_tokens_[cluster * size + i]] = scored[slot * size + i];
  });
  return logits_;
}

void AssistantSource::trim(bool /*drop_cache*/) {
  executor_.trim();
  outputs_.release();
  assistant_.reader().release_pages();
}

std::span<float> AssistantSource::input(kit::Tensor tensor) const {
  const std::span tensors = assistant_.program_.inputs();
  return inputs_.rows(std::ranges::find(tensors, tensor) - tensors.begin(), 0, 1);
}

}  // namespace nopal::language
