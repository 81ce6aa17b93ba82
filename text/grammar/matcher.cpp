#include "text/grammar/matcher.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "support/error.h"

namespace nopal::grammar {
namespace {

constexpr std::uint64_t kMaxCost = 1 << 30;
constexpr std::size_t kMaxFrames = 1 << 22;
constexpr std::size_t kMaxStates = 1 << 18;
constexpr std::size_t kMaxStacks = 1 << 24;

// `times` of `each`, and then `rest`.
Cost total(std::uint64_t times, Cost each, Cost rest) {
  if (rest == kUnbounded || (times > 0 && each == kUnbounded)) return kUnbounded;
  return std::min(times * each + rest, kMaxCost);
}

std::vector<Cost> measure_suffixes(std::string_view text, const Matcher::FirstTokenSize& first_token_size) {
  std::vector<Cost> costs(text.size() + 1, 0);
  for (std::size_t i = text.size(); i-- > 0;) {
    const std::size_t size = first_token_size(text.substr(i));
    costs[i] = size == 0 ? kUnbounded : total(1, 1, costs[i + size]);
  }
  return costs;
}

[[noreturn]] void fail_too_intricate() {
  fail(ErrorKind::kTooLong, "the schema allows too many readings of the answer to follow; simplify it");
}

}  // namespace

std::size_t Matcher::FrameHash::operator()(const Frame& frame) const {
  return (std::uint64_t{frame.below} * 1'000'003 + frame.node) * 1'000'033 + frame.progress;
}

Matcher::Matcher(const Grammar& grammar, const FirstTokenSize& first_token_size)
    : grammar_(grammar), frames_{{Grammar::kEmpty, 0, kBottom}}, frame_costs_{0} {
  measure_nodes(first_token_size);
  intern({});
}

// Costs start out infinite, and fall until none changes.
void Matcher::measure_nodes(const FirstTokenSize& first_token_size) {
  node_costs_.assign(grammar_.size(), kUnbounded);
  suffix_costs_.resize(grammar_.size());
  std::vector<std::vector<NodeId>> parents(grammar_.size());
  std::vector<bool> is_queued(grammar_.size(), true);
  std::deque<NodeId> queue;
  for (NodeId id = 0; id < grammar_.size(); ++id) {
    if (grammar_[id].kind == Node::kLiteral) suffix_costs_[id] = measure_suffixes(grammar_[id].text, first_token_size);
    for (const NodeId child : grammar_[id].children) parents[child].push_back(id);
    queue.push_back(id);
  }
  for (; !queue.empty(); queue.pop_front()) {
    const NodeId id = queue.front();
    is_queued[id] = false;
    const Cost cost = cost_from(id, 0);
    if (cost == node_costs_[id]) continue;
    node_costs_[id] = cost;
    for (const NodeId parent : parents[id]) {
      if (!is_queued[parent]) queue.push_back(parent);
      is_queued[parent] = true;
    }
  }
}

Cost Matcher::cost_from(NodeId id, std::uint32_t progress) const {
  const Node& node = grammar_[id];
  switch (node.kind) {
    case Node::kLiteral: return suffix_costs_[id][progress];
    case Node::kByte: return 1;
    case Node::kAnyOrder: return cost_of_members(node, progress);
    case Node::kCountedStep:
    case Node::kSequence: return total(1, node_costs_[node.children[0]], node_costs_[node.children[1]]);
    case Node::kRepeat: return total(std::max(node.count.min, progress) - progress, node_costs_[node.children[0]], 0);
    case Node::kChoice: break;
  }
  Cost cheapest = kUnbounded;
  for (const NodeId child : node.children) cheapest = std::min(cheapest, node_costs_[child]);
  return cheapest;
}

// The required members that are left. Any of them may be the first, which has no separator.
Cost Matcher::cost_of_members(const Node& node, std::uint32_t written) const {
  Cost all_later = 0, with_first = kUnbounded;
  for (std::size_t i = 0; 2 * i < node.children.size(); ++i) {
    if (((node.required & ~written) >> i & 1) == 0) continue;
    const Cost first = node_costs_[node.children[2 * i]], later = node_costs_[node.children[2 * i + 1]];
    with_first = std::min(total(1, later, with_first), total(1, first, all_later));
    all_later = total(1, later, all_later);
  }
  return written == 0 && node.required != 0 ? with_first : all_later;
}

Matcher::FrameId Matcher::push(NodeId node, std::uint32_t progress, FrameId below) {
  const auto [entry, is_new] = frame_ids_.try_emplace({node, progress, below}, frames_.size());
  if (is_new) {
    if (frames_.size() == kMaxFrames) fail_too_intricate();
    frames_.push_back(entry->first);
    frame_costs_.push_back(
        total(1, progress == 0 ? node_costs_[node] : cost_from(node, progress), frame_costs_[below]));
  }
  return entry->second;
}

// Adds the stacks that this one stands for. False if it has a byte on top already.
bool Matcher::open(FrameId id, std::vector<FrameId>& pending) {
  const auto [node_id, progress, below] = frames_[id];
  const Node& node = grammar_[node_id];
  switch (node.kind) {
    case Node::kByte: return false;
    case Node::kLiteral:
      if (progress < node.text.size()) return false;
      pending.push_back(below);
      break;
    case Node::kSequence: pending.push_back(push(node.children[0], 0, push(node.children[1], 0, below))); break;
    case Node::kChoice:
      for (const NodeId child : node.children) {
        pending.push_back(push(child, grammar_[child].kind == Node::kCountedStep ? progress : 0, below));
      }
      break;
    case Node::kCountedStep:
      if (progress > node.count.max) break;
      pending.push_back(push(node.children[0], 0, push(node.children[1], progress + 1, below)));
      break;
    case Node::kAnyOrder:
      if ((node.required & ~progress) == 0) pending.push_back(below);
      for (std::size_t i = 0; 2 * i < node.children.size(); ++i) {
        if (((progress & ~node.repeatable) >> i & 1) != 0) continue;
        const NodeId member = node.children[2 * i + (progress == 0 ? 0 : 1)];
        pending.push_back(push(member, 0, push(node_id, progress | 1U << i, below)));
      }
      break;
    case Node::kRepeat:
      if (progress >= node.count.min) pending.push_back(below);
      if (progress < node.count.max) {
        // Once only the minimum matters, counting stops, and so the states recur.
        const std::uint32_t turns =
            node.count.max == kUnbounded ? std::min(progress + 1, node.count.min) : progress + 1;
        pending.push_back(push(node.children[0], 0, push(node_id, turns, below)));
      }
      break;
  }
  return true;
}

Matcher::Stacks Matcher::expand(std::vector<FrameId> pending) {
  Stacks stacks;
  std::unordered_set<FrameId> seen;
  while (!pending.empty()) {
    const FrameId id = pending.back();
    pending.pop_back();
    if (frame_costs_[id] == kUnbounded || !seen.insert(id).second) continue;
    if (id == kBottom || !open(id, pending)) stacks.frames.push_back(id);
  }
  // Options that start alike and nest double the stacks at each level. Dropping some only narrows the language.
  std::ranges::stable_sort(stacks.frames, {}, [&](FrameId id) { return frame_costs_[id]; });
  stacks.frames.resize(std::min(stacks.frames.size(), 4 * grammar_.size()));

  for (const FrameId id : stacks.frames) {
    stacks.cost = std::min(stacks.cost, frame_costs_[id]);
    const Node& node = grammar_[frames_[id].node];
    stacks.next_bytes |= node.bytes;
    if (!node.text.empty()) stacks.next_bytes.set(static_cast<unsigned char>(node.text[frames_[id].progress]));
  }
  return stacks;
}

Matcher::State Matcher::intern(std::vector<FrameId> frames) {
  std::erase_if(frames, [&](FrameId id) { return frame_costs_[id] == kUnbounded; });
  std::ranges::sort(frames);
  frames.erase(std::unique(frames.begin(), frames.end()), frames.end());
  const auto [entry, is_new] = state_ids_.try_emplace(std::move(frames), states_.size());
  if (is_new) {
    if (states_.size() == kMaxStates || stack_count_ > kMaxStacks) fail_too_intricate();
    const ByteSet& possible = states_.emplace_back(expand(entry->first)).next_bytes;
    stack_count_ += entry->first.size() + states_.back().frames.size();
    std::array<State, 256>& row = table_.emplace_back();
    for (std::size_t byte = 0; byte < row.size(); ++byte) row[byte] = possible[byte] ? kUnknown : kDead;
  }
  return entry->second;
}

Matcher::State Matcher::discover(State state, unsigned char byte) {
  std::vector<FrameId> advanced;
  for (const FrameId id : states_[state].frames) {
    const auto [node_id, progress, below] = frames_[id];
    const Node& node = grammar_[node_id];
    if (node.bytes[byte]) {
      advanced.push_back(below);
    } else if (!node.text.empty() && static_cast<unsigned char>(node.text[progress]) == byte) {
      advanced.push_back(progress + 1 == node.text.size() ? below : push(node_id, progress + 1, below));
    }
  }
  const State result = intern(std::move(advanced));
  return table_[state][byte] = result;
}

Matcher::State Matcher::start(NodeId root) { return intern({push(root, 0, kBottom)}); }

Matcher::State Matcher::next(State state, std::string_view bytes) {
  for (std::size_t i = 0; i < bytes.size() && state != kDead; ++i) state = next(state, bytes[i]);
  return state;
}

Matcher::State Matcher::forget_all_but(State state) {
  std::vector<FrameId> frames = std::move(states_[state].frames);
  states_.clear();
  state_ids_.clear();
  table_.clear();
  stack_count_ = 0;
  intern({});
  return intern(std::move(frames));
}

}  // namespace nopal::grammar
