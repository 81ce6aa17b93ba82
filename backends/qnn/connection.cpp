#include "backends/qnn/connection.h"

#include "backends/npu/chip.h"
#include "backends/npu/failure.h"

namespace nopal::qnn {
namespace {

constexpr api::Chip kEmulatedChip = api::kChips[2];

std::optional<api::Chip> choose_chip(const npu::Options& options) {
  if (!options.text("soc")) return kIsEmulator ? std::optional(kEmulatedChip) : std::nullopt;
  std::vector<std::pair<std::string_view, api::Chip>> chips;
  for (const api::Chip& chip : api::kChips) chips.emplace_back(chip.name, chip);
  return options.choose("soc", chips);
}

}  // namespace

Settings::Settings(const npu::Options& options)
    : library(options.text("library")),
      chip(choose_chip(options)),
      power(options.choose<Power>("power", {{"auto", {options.prefers_energy() ? 0 : api::PowerVote::kBurst, true}},
                                            {"system", {0, false}},
                                            {"sustained", {api::PowerVote::kSustained, false}},
                                            {"burst", {api::PowerVote::kBurst, false}}})),
      shares_weights(options.choose<bool>("share_weights", {{"false", false}, {"true", true}})),
      uses_integers(options.choose<bool>("activations", {{"int16", true}, {"half", false}})) {}

Connection::Connection(Settings settings) : settings_(std::move(settings)), driver_(settings_.library) {
  try {
    open_device();
  } catch (const npu::Failure& failure) {
    throw npu::Failure(NPL_UNAVAILABLE, std::string("no Hexagon processor answers: ") + failure.what());
  }
  join_voters();
}

std::string Connection::describe() const {
  const char* build = nullptr;
  driver_.call(api::kGetBuild, &build);
  const std::string chip = settings_.chip ? settings_.chip->name : npu::this_chip();
  return "HTP of " + (chip.empty() ? "this chip" : chip) + ", QAIRT " + (build != nullptr ? build : "unknown");
}

void Connection::reconnect() {
  for (Owned* handle : {&membership_, &device_, &backend_, &log_}) handle->reset();
  try {
    open_device();
    join_voters();
  } catch (const npu::Failure& failure) {
    throw npu::Failure(NPL_DEVICE_LOST, std::string("the DSP did not answer after a restart: ") + failure.what());
  }
}

// A vote that fails costs only speed.
void Connection::set_busy(bool is_busy) const {
  if (membership_ && settings_.power.is_only_for_runs) vote(is_busy);
}

void Connection::open_device() {
  api::Handle handle = nullptr;
  driver_.call(api::kCreateLog, Driver::note_error, api::kLogErrors, &handle);
  log_ = driver_.own(handle, api::kFreeLog);
  driver_.call(api::kCreateBackend, log_.get(), nullptr, &handle);
  backend_ = driver_.own(handle, api::kFreeBackend);

  const std::uint32_t model = settings_.chip ? settings_.chip->model : 0;
  const api::ChipSetting chip{.models = {model, model}};
  const api::Setting setting{.value = &chip};
  const api::Setting* const list[] = {&setting, nullptr};
  driver_.call(api::kCreateDevice, log_.get(), settings_.chip ? list : nullptr, &handle);
  device_ = driver_.own(handle, api::kFreeDevice);
}

void Connection::join_voters() {
  if (settings_.power.corner == 0) return;
  try {
    driver_.call(api::kGetInfrastructure, &power_);
    Driver::check(power_->create_voter(0, 0, &voter_), "createPowerConfigId");
  } catch (const npu::Failure&) {
    if (settings_.power.is_only_for_runs) return;  // nobody asked for it
    throw;
  }
  membership_ = Owned(this, [power = power_, voter = voter_](api::Handle) { power->destroy_voter(voter); });
  if (!settings_.power.is_only_for_runs) Driver::check(vote(true), "setPowerConfig");
}

api::Status Connection::vote(bool raises_clocks) const {
  const std::uint32_t highest = settings_.power.corner, lowest = raises_clocks ? highest : api::PowerVote::kIdle;
  const api::PowerVote::Corners corners{.lowest = lowest, .target = lowest, .highest = highest};
  const api::PowerVote vote{.voter = voter_, .scaling = raises_clocks ? 0U : 1U, .bus = corners, .core = corners};
  const api::PowerVote* const list[] = {&vote, nullptr};
  return power_->vote(voter_, list);
}

}  // namespace nopal::qnn
