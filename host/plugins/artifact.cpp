#include "host/plugins/artifact.h"

#include <cstring>

#include "plugin-api/kit/layout.h"
#include "support/error.h"

namespace nopal::host {
namespace {

struct ArtifactHeader {
  char magic[16] = "nopal-compiled";
  std::uint64_t version = 1;
  std::uint64_t unused[5] = {};
};

struct EntryHeader {
  Key key = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;  // seeded with the key
  std::uint64_t unused[5] = {};
};
static_assert(sizeof(ArtifactHeader) == kit::kLineBytes && sizeof(EntryHeader) == kit::kLineBytes);

// The last entry lists the targets, so a file that was cut short lacks it.
constexpr Key kTargetsKey = 0;
// A target takes up to 32 times its bytes in memory, and may cause a warning.
constexpr std::size_t kMaxTargetListBytes = 64 << 10;

template <class Header>
Header read_header(Artifact::Bytes bytes) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

}  // namespace

Artifact::Artifact(const File& file) : path_(file.path()), file_(file, 0, file.size()) {
  Bytes rest = file_.bytes();
  const ArtifactHeader expected;
  if (rest.size() < sizeof expected || std::memcmp(rest.data(), expected.magic, sizeof expected.magic) != 0)
    fail(ErrorKind::kBadFile, "{} was not made by `nopal compile`", path_.string());
  if (read_header<ArtifactHeader>(rest).version != expected.version)
    fail(ErrorKind::kUnsupported, "{} was compiled by a later version of Nopal", path_.string());

  for (rest = rest.subspan(sizeof expected); !rest.empty();) {
    if (rest.size() < sizeof(EntryHeader)) fail_damaged();
    const auto header = read_header<EntryHeader>(rest);
    rest = rest.subspan(sizeof header);
    if (header.size > rest.size()) fail_damaged();
    entries_[header.key] = {rest.first(header.size), header.checksum};
    rest = rest.subspan(std::min(kit::round_up(header.size, kit::kLineBytes), rest.size()));
  }

  const std::optional<Bytes> list = find(kTargetsKey);
  if (!list) fail_damaged();
  if (list->size() > kMaxTargetListBytes)
    fail(ErrorKind::kBadFile, "{} lists more than {} KiB of targets", path_.string(), kMaxTargetListBytes >> 10);
  std::string_view text(reinterpret_cast<const char*>(list->data()), list->size());
  const auto take = [&] {
    std::string word(text.substr(0, text.find('\0')));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return word;
  };
  while (!text.empty()) targets_.push_back({take(), take()});
}

std::optional<Artifact::Bytes> Artifact::find(Key key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  if (checksum(found->second.bytes, key) != found->second.checksum) fail_damaged();
  return found->second.bytes;
}

void Artifact::fail_damaged() const {
  fail(ErrorKind::kBadFile, "{} is damaged or cut short; compile or copy it again", path_.string());
}

ArtifactWriter::ArtifactWriter(const Path& path) : file_(path), size_(sizeof(ArtifactHeader)) {
  const ArtifactHeader header;
  file_.file().write_at(0, std::as_bytes(std::span(&header, 1)));
}

void ArtifactWriter::add(Key key, Artifact::Bytes bytes) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    if (!keys_.insert(key).second) return;
    const EntryHeader header{key, bytes.size(), checksum(bytes, key)};
    size_ = kit::round_up(size_, kit::kLineBytes);
    file_.file().write_at(size_, std::as_bytes(std::span(&header, 1)));
    file_.file().write_at(size_ + sizeof header, bytes);
    size_ += sizeof header + bytes.size();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void ArtifactWriter::add_program(const Target& target, Key key, Artifact::Bytes bytes) {
  add(key, bytes);
  const std::lock_guard lock(mutex_);
  targets_.insert(target);
}

std::set<Target> ArtifactWriter::targets() const {
  const std::lock_guard lock(mutex_);
  return targets_;
}

std::uint64_t ArtifactWriter::commit() {
  std::string list;
  for (const Target& target : targets()) list += target.backend + '\0' + target.description + '\0';
  add(kTargetsKey, std::as_bytes(std::span(list)));
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  file_.commit();
  return size_;
}

}  // namespace nopal::host
