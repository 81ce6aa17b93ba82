#include "engine/admission.h"

#include <optional>

#include "engine/model.h"

namespace nopal::engine {

Residency::Residency(host::Memory& memory, const cact::Reader& reader)
    : reader_(reader),
      holder_(
          memory,
          [this](bool /*drop_cache*/) {
            const std::lock_guard lock(mutex_);
            reader_.release_pages();
            if (users_ == 0) charge_ = {};
          },
          [this] {
            const std::lock_guard lock(mutex_);
            return users_ == 0 ? charge_.bytes() : 0;
          }) {}

Admission::Admission(Model& model) : memory_(model.host().memory()), files_(model.residencies()) {}

Admission::Admission(Model& model, std::uint64_t working_bytes, Reporter& reporter) : Admission(model) {
  working_ = admit(working_bytes, 0, reporter);
}

std::uint64_t Admission::set_in_use(bool is_in_use) {
  const bool changes = std::exchange(is_in_use_, is_in_use) != is_in_use;
  std::uint64_t uncounted = 0;
  for (Residency* file : files_) {
    const std::lock_guard lock(file->mutex_);
    if (changes) is_in_use ? ++file->users_ : --file->users_;
    uncounted += file->reader_.header().file_bytes - file->charge_.bytes();
  }
  return uncounted;
}

host::Memory::Charge Admission::admit(std::uint64_t bytes, std::uint64_t held, Reporter& reporter) {
  std::uint64_t needed = held + bytes;
  for (const Residency* file : files_) needed += file->reader_.header().file_bytes;
  const bool was_in_use = is_in_use_;
  std::optional<host::Memory::Charge> room;
  // A call that waits does not keep its files, or two that wait for different models could each block the other.
  const auto attempt = [&] {
    room = memory_.try_admit(bytes + set_in_use(true));
    if (!room) set_in_use(was_in_use);
    return room.has_value();
  };
  memory_.wait_for_room(needed, attempt, reporter);
  for (Residency* file : files_) {
    const std::lock_guard lock(file->mutex_);
    if (file->charge_.bytes() == 0) file->charge_ = {memory_, file->reader_.header().file_bytes};
    file->holder_.touch();
  }
  return {memory_, bytes};
}

std::uint64_t working_bytes(std::span<const host::Program* const> programs, std::size_t sequences) {
  std::uint64_t bytes = 0;
  for (const host::Program* program : programs) bytes += program->working_bytes() + sequences * program->state_bytes();
  return bytes;
}

}  // namespace nopal::engine
