#include "router/policy.h"

#include "support/error.h"

namespace nopal::router {
namespace {

[[noreturn]] void refuse(std::string_view key, std::string_view limit) {
  fail(ErrorKind::kInvalidArgument,
       "router.{0}: a request cannot loosen the owner's policy, whose {0} {1}; change that in [router]", key, limit);
}

}  // namespace

Policy narrow_policy(const Policy& owner, double threshold, const PolicyOverrides& request) {
  Policy policy = owner;
  policy.mode = request.mode.value_or(owner.mode);
  policy.threshold = request.threshold.value_or(threshold);
  policy.handoffs_per_day = request.handoffs_per_day.value_or(owner.handoffs_per_day);
  policy.allow = request.allow.value_or(owner.allow);
  policy.keep_local.insert(policy.keep_local.end(), request.keep_local.begin(), request.keep_local.end());

  if (policy.mode > owner.mode && (owner.mode != Mode::kHybrid || !owner.cloud_on_request)) {
    refuse("mode", fmt::format("is {}{}", name_of(owner.mode),
                               owner.mode == Mode::kHybrid ? ", without cloud_on_request" : ""));
  }
  // In the other modes, a higher threshold sends nothing that the owner would not.
  const bool both_hybrid = owner.mode == Mode::kHybrid && policy.mode == owner.mode;
  if (both_hybrid && policy.threshold > threshold) refuse("threshold", fmt::format("is {}", threshold));
  if (policy.handoffs_per_day > owner.handoffs_per_day)
    refuse("handoffs_per_day", fmt::format("is {}", owner.handoffs_per_day));
  for (std::size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (policy.allow[kind] && !owner.allow[kind]) refuse("allow", fmt::format("does not list {}", kKindNames[kind]));
  }
  return policy;
}

}  // namespace nopal::router
