#include "host/placement/planner.h"

#include <algorithm>
#include <functional>

namespace nopal::host::planner {
namespace {

// Only a deep model with several tight memory budgets exceeds this. The search then becomes approximate instead of
// slow.
constexpr std::size_t kMaxRoutes = 2048;

// A plan for the layers so far.
struct Route {
  Cost cost;
  std::vector<std::uint64_t> memory_left;
  const Option* option = nullptr;  // of its last layer
  bool must_leave = false;         // it ends with a resident span, which one more layer would make another span
  const Route* before = nullptr;
  std::size_t first_layer = 0;  // of those that it adds to `before`
};

bool dominates(const Route& a, const Route& b) {
  return a.option == b.option && a.must_leave == b.must_leave &&
         std::ranges::equal(a.memory_left, b.memory_left, std::greater_equal());
}

// Keeps the routes that no cheaper route dominates, cheapest first.
void prune(std::vector<Route>& routes) {
  if (routes.size() <= 1) return;
  std::ranges::stable_sort(routes, {}, &Route::cost);
  std::vector<Route> kept;
  for (Route& route : routes) {
    if (std::ranges::none_of(kept, [&](const Route& other) { return dominates(other, route); })) {
      kept.push_back(std::move(route));
    }
  }
  routes.clear();
  const std::size_t stride = (kept.size() + kMaxRoutes - 1) / kMaxRoutes;
  for (std::size_t i = 0; i < kept.size(); i += stride) routes.push_back(std::move(kept[i]));
}

void add_layer(Route& route, const Stage& stage, const Option& option) {
  const bool enters = route.option == nullptr || route.option->last != option.first;
  const std::int64_t entry = option.launch_nanoseconds + (route.option == nullptr ? 0 : stage.boundary_nanoseconds);
  route.cost.broken_pins += option.cost.broken_pins;
  route.cost.last_resort_ops += option.cost.last_resort_ops;
  route.cost.nanoseconds += option.cost.nanoseconds + (enters ? entry : 0);
  route.cost.rank += option.cost.rank;
  route.option = &option;
}

std::size_t option_on(const Stage& stage, std::size_t backend) {
  return std::ranges::find(stage.options, backend, &Option::backend) - stage.options.begin();
}

class Search {
 public:
  explicit Search(const Problem& problem) : problem_(problem), routes_(problem.stages.size() + 1) {
    // Budgets that cannot run out are ignored, so that they do not multiply the routes.
    std::vector<std::uint64_t> most(problem.budgets.size());
    for (const Stage& stage : problem.stages) {
      for (const Option& option : stage.options) most[option.backend] += option.memory;
    }
    for (std::size_t backend = 0; backend < most.size(); ++backend) {
      if (most[backend] <= problem.budgets[backend]) continue;
      tight_.push_back(backend);
      start_.memory_left.push_back(problem.budgets[backend]);
    }
  }

  std::optional<Solution> run() {
    routes_[0].push_back(start_);
    for (std::size_t layer = 0; layer < problem_.stages.size(); ++layer) {
      for (const Route& route : routes_[layer]) {
        for (const Option& option : problem_.stages[layer].options) try_option(route, layer, option);
        for (const Resident& span : problem_.resident) try_resident(route, layer, span);
      }
      prune(routes_[layer + 1]);
    }
    if (routes_.back().empty()) return std::nullopt;
    return read_back(routes_.back().front());
  }

 private:
  void try_option(const Route& route, std::size_t layer, const Option& option) {
    if (route.must_leave && route.option->backend == option.backend) return;
    Route next{route.cost, route.memory_left, route.option, false, &route, layer};
    if (const auto tight = std::ranges::find(tight_, option.backend); tight != tight_.end()) {
      std::uint64_t& left = next.memory_left[tight - tight_.begin()];
      if (option.memory > left) return;
      left -= option.memory;
    }
    add_layer(next, problem_.stages[layer], option);
    routes_[layer + 1].push_back(std::move(next));
  }

  void try_resident(const Route& route, std::size_t layer, const Resident& span) {
    if (span.begin != layer || (route.option != nullptr && route.option->backend == span.backend)) return;
    Route next{route.cost, route.memory_left, route.option, true, &route, layer};
    for (; layer < span.end; ++layer) {
      const Stage& stage = problem_.stages[layer];
      const std::size_t option = option_on(stage, span.backend);
      if (option == stage.options.size()) return;
      add_layer(next, stage, stage.options[option]);
    }
    routes_[span.end].push_back(std::move(next));
  }

  Solution read_back(const Route& best) const {
    Solution solution{std::vector<std::size_t>(problem_.stages.size()), problem_.budgets};
    std::size_t end = problem_.stages.size();
    for (const Route* route = &best; route->before != nullptr; end = route->first_layer, route = route->before) {
      const std::size_t backend = route->option->backend;
      for (std::size_t layer = route->first_layer; layer < end; ++layer) {
        solution.choices[layer] = option_on(problem_.stages[layer], backend);
      }
      if (!route->must_leave) solution.memory_left[backend] -= route->option->memory;
    }
    return solution;
  }

  const Problem& problem_;
  std::vector<std::size_t> tight_;  // the backends that a route's `memory_left` stands for
  Route start_;
  std::vector<std::vector<Route>> routes_;  // by the number of layers that they cover
};

}  // namespace

std::optional<Solution> solve(const Problem& problem) { return Search(problem).run(); }

}  // namespace nopal::host::planner
