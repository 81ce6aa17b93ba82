#include "models/cact/reader.h"

#include <algorithm>
#include <cstring>

#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/weights.h"
#include "support/checksum.h"
#include "support/json.h"

namespace nopal::cact {
namespace {

constexpr std::uint32_t kMaxDimension = 1U << 24;
constexpr std::size_t kMaxNameBytes = 1024;

std::string_view name_of(const Tensor* tensor) { return tensor->weight.name; }

const char* foreign_format(std::string_view start) {
  if (start.starts_with("CACT")) return "one tensor of a Cactus engine bundle";
  if (start.starts_with("\x83\x2a\xe1\x05") || start.starts_with("\x84\x2a\xe1\x05")) return "a Cactus Needle model";
  if (start.starts_with("GGUF")) return "a GGUF file";
  if (start.starts_with("version https://git-lfs")) return "a Git LFS pointer";
  if (start.size() > 9 && start.substr(6, 4) == std::string_view("\0\0{\"", 4))
    return "one safetensors file of a model's folder";
  return nullptr;
}

bool matches_checksum(const Tensor& tensor) {
  return checksum({tensor.stored.data(), kit::round_up(tensor.stored.size(), kAlignment)}) == tensor.weight.checksum;
}

bool is_valid_shape(const Entry& entry) {
  if (entry.type == kBlob) return true;
  return kit::is_valid_format(entry.type, entry.bits) && entry.rows > 0 && entry.columns > 0 &&
         entry.rows <= kMaxDimension && entry.columns <= kMaxDimension &&
         entry.bytes == stored_bytes({entry.type, entry.bits, entry.rows, entry.columns});
}

}  // namespace

Reader::Reader(const File& file, std::uint64_t offset) : name_(file.path().string()) {
  if (offset % 4 != 0 || offset > file.size()) {
    fail(ErrorKind::kInvalidArgument, "offset {} is not a multiple of 4 within {}", offset, name_);
  }
  bytes_ = file_.emplace(file, offset, file.size() - offset).bytes();
  read(offset, offset == 0);
  file_->verify_with([this] { return is_unchanged(); });
}

Reader::Reader(std::span<const std::byte> bytes, std::string name) : name_(std::move(name)), bytes_(bytes) {
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % 8 != 0)
    fail(ErrorKind::kInvalidArgument, "{} is not aligned to 8 bytes", name_);
  read(0, false);
}

Reader::~Reader() = default;

const Tensor* Reader::find(std::string_view name) const {
  const auto found = std::lower_bound(by_name_.begin(), by_name_.end(), name,
                                      [](const Tensor* tensor, std::string_view key) { return name_of(tensor) < key; });
  return found != by_name_.end() && name_of(*found) == name ? *found : nullptr;
}

std::uint64_t Reader::weight_bytes() const {
  std::uint64_t total = 0;
  for (const Tensor& tensor : tensors_) total += tensor.weight.type == kBlob ? 0 : tensor.stored.size();
  return total;
}

void Reader::verify() const {
  // Otherwise checking a file would make all of it resident, whatever the memory budget.
  constexpr std::size_t kBytesBetweenReleases = 8 << 20;
  std::size_t resident = 0;
  for (const Tensor& tensor : tensors_) {
    if (resident > kBytesBetweenReleases) {
      release_pages();
      resident = 0;
    }
    resident += tensor.stored.size();
    if (!matches_checksum(tensor)) {
      damaged(fmt::format("tensor {} does not match its checksum", tensor.weight.name));
    }
    for (int code = 0; kit::is_quantized(tensor.weight.type) && tensor.weight.bits == 8 && code < 256; ++code) {
      if (tensor.weight.levels[code] != static_cast<std::int8_t>(code))
        damaged(fmt::format("tensor {} has 8-bit levels that are not its codes", tensor.weight.name));
    }
  }
}

void Reader::require_intact() const {
  if (file_) file_->require_intact();
}

void Reader::release_pages() const {
  if (file_) file_->release();
}

// The rest of the file was copied when it was opened.
bool Reader::is_unchanged() const {
  return std::memcmp(bytes_.data(), &header_, sizeof header_) == 0 && std::ranges::all_of(tensors_, matches_checksum);
}

void Reader::read(std::uint64_t offset, bool exact_size) {
  read_header(exact_size);
  directory_.assign(reinterpret_cast<const char*>(bytes_.data()) + header_.directory_offset,
                    header_.file_bytes - header_.directory_offset);
  if (checksum(directory_) != header_.directory_checksum) damaged("its directory does not match its checksum");
  const char* text = directory_.data() + header_.tensor_count * sizeof(Entry);
  const std::string_view names(text, header_.names_bytes);
  if (!names.empty() && names.back() != '\0') damaged("its names are not terminated");

  // Tensors follow each other without a gap, so that a checksum covers every byte.
  tensors_.reserve(header_.tensor_count);
  std::uint64_t next = sizeof(Header);
  for (std::size_t i = 0; i < header_.tensor_count; ++i) {
    Entry entry{};
    std::memcpy(&entry, directory_.data() + i * sizeof entry, sizeof entry);
    read_entry(entry, names, next);
    npl_weight& weight = tensors_.back().weight;
    weight.file_offset = offset + (static_cast<const std::byte*>(weight.data) - bytes_.data());
    by_name_.push_back(&tensors_.back());
    next += kit::round_up(entry.bytes, kAlignment);
  }
  if (next != header_.directory_offset) damaged("its tensors do not end at its directory");

  std::sort(by_name_.begin(), by_name_.end(), [](auto* a, auto* b) { return name_of(a) < name_of(b); });
  const auto twice =
      std::adjacent_find(by_name_.begin(), by_name_.end(), [](auto* a, auto* b) { return name_of(a) == name_of(b); });
  if (twice != by_name_.end()) damaged(fmt::format("it has two tensors called {}", name_of(*twice)));
  metadata_ =
      std::make_unique<Json>(parse_json({text + names.size(), header_.metadata_bytes}, "the metadata of " + name_));
  if (!metadata_->is_object()) damaged("its metadata is not an object");
}

void Reader::read_header(bool exact_size) {
  const std::string_view start(reinterpret_cast<const char*>(bytes_.data()), std::min(bytes_.size(), sizeof(Header)));
  if (start.empty()) fail(ErrorKind::kBadFile, "{} is empty; get the file again", name_);
  if (start.substr(0, kMagic.size()) != std::string_view(kMagic.data(), std::min(start.size(), kMagic.size()))) {
    if (const char* format = foreign_format(start)) {
      fail(ErrorKind::kUnsupported, "{} is {}, not a Nopal model; give `nopal convert` the source model instead", name_,
           format);
    }
    fail(ErrorKind::kBadFile, "{} is not a Nopal model: its header lacks the magic number", name_);
  }
  if (start.size() < sizeof(Header))
    fail(ErrorKind::kBadFile, "{} is truncated inside its header; get the file again", name_);
  std::memcpy(&header_, start.data(), sizeof header_);

  const bool intact = checksum(start.substr(0, offsetof(Header, checksum))) == header_.checksum;
  if (header_.version > kVersion) {
    fail(ErrorKind::kUnsupported, "{} needs format version {}{}, and this Nopal reads up to {}; upgrade Nopal", name_,
         header_.version, intact ? "" : " (or its header is damaged)", kVersion);
  }
  if (!intact || header_.version == 0) damaged("its header does not match its checksum");
  if (bytes_.size() < header_.file_bytes) {
    fail(ErrorKind::kBadFile, "{} is truncated: it has {} of {} bytes; get the file again", name_, bytes_.size(),
         header_.file_bytes);
  }
  if (exact_size && bytes_.size() > header_.file_bytes) damaged("it has bytes after its end");
  const std::uint64_t directory_bytes =
      std::uint64_t{header_.tensor_count} * sizeof(Entry) + header_.names_bytes + header_.metadata_bytes;
  if (header_.directory_offset < sizeof(Header) || header_.directory_offset % kAlignment != 0 ||
      header_.directory_offset > header_.file_bytes ||
      header_.file_bytes - header_.directory_offset != directory_bytes) {
    damaged("its directory is out of place");
  }
}

void Reader::read_entry(const Entry& entry, std::string_view names, std::uint64_t expected_offset) {
  if (entry.name_offset >= names.size()) damaged("a tensor has no name");
  if (names.substr(entry.name_offset, kMaxNameBytes).find('\0') == std::string_view::npos)
    damaged("a tensor's name is too long");
  const char* name = &names[entry.name_offset];
  if (entry.offset != expected_offset || entry.bytes > header_.directory_offset - entry.offset) {
    damaged(fmt::format("tensor {} is out of place", name));
  }
  if (!is_valid_shape(entry)) damaged(fmt::format("tensor {} has an impossible type or shape", name));
  Tensor tensor =
      describe(name, {entry.type, entry.bits, entry.rows, entry.columns}, bytes_.subspan(entry.offset, entry.bytes));
  tensor.weight.checksum = entry.checksum;
  tensor.weight.input_max = entry.input_max;
  if (entry.rotation_scales != kNoTensor || entry.rotation_mix != kNoTensor) {
    if (std::max(entry.rotation_scales, entry.rotation_mix) >= tensors_.size()) {
      damaged(fmt::format("the rotation of tensor {} does not come before it", name));
    }
    tensor.rotation_scales = &tensors_[entry.rotation_scales];
    tensor.rotation_mix = &tensors_[entry.rotation_mix];
  }
  tensors_.push_back(tensor);
}

void Reader::damaged(std::string_view detail) const {
  fail(ErrorKind::kBadFile, "{} is damaged: {}; get the file again, or convert the model again", name_, detail);
}

std::unique_ptr<Reader> open_verified(const File& file, std::uint64_t offset, const Stamps& stamps) {
  auto reader = std::make_unique<Reader>(file, offset);
  // The header's checksum covers all the contents. It tells apart two files with one status, as in read-only images.
  const std::string current = fmt::format("2 {:x} {:x}\n", file.status_stamp(), reader->header().checksum);
  const bool stampable = !stamps.folder.empty();
  const Path stamp =
      stamps.folder / fmt::format("{:016x}", checksum(std::filesystem::absolute(file.path()).string()) + offset);
  std::error_code ignored;
  if (stampable && std::filesystem::file_size(stamp, ignored) == current.size() && read_file(stamp) == current)
    return reader;

  reader->verify();
  try {
    if (stampable) {
      make_folders(stamps.folder);
      write_file_atomically(stamp, current);
    }
  } catch (const Error& error) {
    if (stamps.warn) {
      stamps.warn(fmt::format("a cache cannot be written, so every start checks all of {} again: {}", reader->name(),
                              error.what()));
    }
  }
  return reader;
}

}  // namespace nopal::cact
