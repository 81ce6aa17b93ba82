#include "support/mapped_file.h"

#include "support/checksum.h"
#include "support/error.h"

namespace nopal {

// The signal handler walks this list without a lock, so its nodes are reused and never freed.
struct MappedFile::Region {
  static inline std::atomic<Region*> first{nullptr};

  std::atomic<const MappedFile*> owner{nullptr};
  std::atomic<std::uintptr_t> begin{0};  // 0 while unused
  std::atomic<std::size_t> size{0};
  std::atomic<bool> has_faulted{false};
  Region* next = nullptr;

  static Region& claim(const MappedFile* file) {
    for (Region* region = first; region != nullptr; region = region->next) {
      const MappedFile* nobody = nullptr;
      if (region->owner.compare_exchange_strong(nobody, file)) return *region;
    }
    auto* region = new Region{file};
    while (!first.compare_exchange_weak(region->next, region)) continue;
    return *region;
  }

  static Region* find(const void* address) {
    for (Region* region = first; region != nullptr; region = region->next) {
      const std::uintptr_t start = region->begin;
      // `begin` is read again in case another file has claimed the node meanwhile.
      if (start != 0 && reinterpret_cast<std::uintptr_t>(address) - start < region->size && region->begin == start) {
        return region;
      }
    }
    return nullptr;
  }

  static bool repair(const void* address) {
    Region* region = find(address);
    if (region == nullptr) return false;
    region->has_faulted = true;
    return region->owner.load()->mapping_->replace_with_zeros();
  }
};

MappedFile::MappedFile(const File& file, std::uint64_t offset, std::size_t size)
    : file_(File::duplicate(file.descriptor(), file.path())),
      end_(offset + size),
      verified_stamp_(file_.status_stamp()),
      mapping_(std::make_shared<Mapping>(Mapping(file_, offset, size))),
      region_(Region::claim(this)) {
  set_bus_error_repair(Region::repair);
  region_.has_faulted = false;
  region_.size = size;
  region_.begin = reinterpret_cast<std::uintptr_t>(mapping_->data());
}

MappedFile::~MappedFile() {
  region_.begin = 0;
  region_.owner = nullptr;
}

const MappedFile* MappedFile::containing(const void* address) {
  const Region* region = Region::find(address);
  return region != nullptr ? region->owner.load() : nullptr;
}

void MappedFile::verify_with_checksum(std::size_t size) {
  const auto part = bytes().first(size);
  verify_with([part, expected = checksum(part)] { return checksum(part) == expected; });
}

bool MappedFile::is_intact() const {
  if (region_.has_faulted) return false;
  const std::uint64_t stamp = file_.status_stamp();
  if (stamp == verified_stamp_) return true;
  if (file_.size() < end_ || (is_unchanged_ && !is_unchanged_()) || region_.has_faulted) return false;
  verified_stamp_ = stamp;
  return true;
}

void MappedFile::require_intact() const {
  if (is_intact()) return;
  if (file_.status_stamp() == verified_stamp_) {
    fail(ErrorKind::kIo, "{} could not be read while in use; check its disk, and open it again", file_.path().string());
  }
  fail(ErrorKind::kBadFile, "{} was overwritten while in use; open it again, and next time rename a new file over it",
       file_.path().string());
}

}  // namespace nopal
