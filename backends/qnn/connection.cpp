#include "backends/qnn/connection.h"

#include <fstream>

#include "backends/npu/failure.h"

namespace nopal::qnn {
namespace {

// The entry of `choices` that an option names.
template <class Choice, std::size_t kCount>
std::optional<Choice> choose(const npu::Options& options, const std::string& key, const Choice (&choices)[kCount]) {
  const std::optional<std::string> name = options.text(key);
  if (!name) return std::nullopt;
  std::string names;
  for (const Choice& choice : choices) {
    if (*name == choice.name) return choice;
    names.append(names.empty() ? "" : ", ").append(choice.name);
  }
  throw std::invalid_argument(key + " must be one of " + names + ", not \"" + *name + "\"");
}

struct Word {
  const char* name;
  std::uint32_t value;
};

constexpr Word kPowers[] = {
    {"system", 0}, {"sustained", api::PowerVote::kSustained}, {"burst", api::PowerVote::kBurst}};
constexpr Word kTruths[] = {{"false", 0}, {"true", 1}};
constexpr api::Chip kEmulatedChip = api::kChips[2];

std::string this_chip() {
  std::string name;
  std::getline(std::ifstream("/sys/devices/soc0/machine"), name);
  return name.empty() ? "this chip" : name;
}

}  // namespace

Settings::Settings(const npu::Options& options)
    : library(options.text("library")),
      chip(choose(options, "soc", api::kChips)),
      power_corner(choose(options, "power", kPowers).value_or(kPowers[0]).value),
      shares_weights(choose(options, "share_weights", kTruths).value_or(kTruths[0]).value != 0) {
  if (kIsEmulator && !chip) chip = kEmulatedChip;
}

Connection::Connection(Settings settings) : settings_(std::move(settings)), driver_(settings_.library) {
  try {
    open_device();
  } catch (const npu::Failure& failure) {
    throw npu::Failure(NPL_UNAVAILABLE, std::string("no Hexagon processor answers: ") + failure.what());
  }
  if (settings_.power_corner != 0) vote();
}

std::string Connection::describe() const {
  const char* build = nullptr;
  driver_.call(api::kGetBuild, &build);
  return std::string(kIsEmulator ? "emulator of the" : "the") + " HTP of " +
         (settings_.chip ? settings_.chip->name : this_chip()) + ", QAIRT " + (build != nullptr ? build : "unknown");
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

void Connection::vote() {
  const api::Infrastructure* power = nullptr;
  driver_.call(api::kGetInfrastructure, &power);
  std::uint32_t voter = 0;
  Driver::check(power->create_voter(0, 0, &voter), "createPowerConfigId");
  vote_ = Owned(this, [power, voter](api::Handle) { power->destroy_voter(voter); });

  const std::uint32_t corner = settings_.power_corner;
  const api::PowerVote::Corners corners{.lowest = corner, .target = corner, .highest = corner};
  const api::PowerVote vote{.voter = voter, .bus = corners, .core = corners};
  const api::PowerVote* const list[] = {&vote, nullptr};
  Driver::check(power->vote(voter, list), "setPowerConfig");
}

}  // namespace nopal::qnn
