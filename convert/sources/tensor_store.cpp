#include "convert/sources/tensor_store.h"

#include <algorithm>
#include <array>

#include "convert/sources/encoding.h"
#include "convert/sources/input.h"
#include "support/error.h"

namespace nopal::source {
namespace {

constexpr std::size_t kMaxRank = 8;
constexpr std::int64_t kMaxValues = std::int64_t{1} << 40;
constexpr std::int64_t kMaxEmptySize = 1 << 24;

[[noreturn]] void reject(const File& file, const TensorEntry& entry, std::string_view problem) {
  fail(ErrorKind::kBadFile, "{} is corrupt: the tensor {} {}", file.path().string(), quote(entry.name), problem);
}

std::uint64_t count_values(const File& file, const TensorEntry& entry) {
  if (entry.shape.size() > kMaxRank) reject(file, entry, "has too many dimensions");
  std::int64_t product = 1;  // leaves zeros out, so that no partial product can overflow either
  for (const std::int64_t size : entry.shape) {
    if (size < 0 || size > kMaxValues / product) reject(file, entry, "has an impossible shape");
    product *= std::max<std::int64_t>(size, 1);
  }
  if (std::ranges::count(entry.shape, 0) == 0) return product;
  // An empty tensor's other dimensions are not bounded by the file's size, but a reader may still loop over its rows or
  // allocate one.
  if (product > kMaxEmptySize) reject(file, entry, "has an impossible shape");
  return 0;
}

std::uint64_t count_bytes(const File& file, const TensorEntry& entry, std::uint64_t values) {
  const Encoding* encoding = find_encoding(entry.type);
  if (encoding == nullptr) {
    if (values / 8 > entry.bytes.value()) reject(file, entry, "has too few bytes for its shape");
    return *entry.bytes;
  }
  if ((entry.shape.empty() ? 1 : entry.shape.back()) % encoding->block_values != 0) {
    reject(file, entry, fmt::format("has rows that are not whole {} blocks", encoding->name));
  }
  const std::uint64_t bytes = values / encoding->block_values * encoding->block_bytes;
  if (entry.bytes.value_or(bytes) != bytes) {
    reject(file, entry, fmt::format("has {} bytes, but its shape needs {}", *entry.bytes, bytes));
  }
  return bytes;
}

bool is_contiguous(const TensorEntry& entry) {
  std::int64_t expected = 1;
  for (std::size_t i = entry.strides.size(); i-- > 0;) {
    if (entry.shape[i] > 1 && entry.strides[i] != expected) return false;
    expected *= entry.shape[i];
  }
  return true;
}

}  // namespace

void TensorStore::add(File file, std::uint64_t data_offset, std::vector<TensorEntry> entries) {
  std::ranges::sort(entries, {}, &TensorEntry::offset);
  std::uint64_t used = 0;
  for (const TensorEntry& entry : entries) {
    const std::uint64_t bytes = add_entry(file, data_offset, entry);
    if (bytes == 0) continue;
    if (entry.offset < used) reject(file, entry, "overlaps another");
    used = entry.offset + bytes;
  }
  files_.push_back(std::move(file));
}

void TensorStore::add_views(File file, const std::vector<TensorEntry>& entries) {
  constexpr std::uint64_t kMaxCopies = 4;  // so that a small file cannot fill a disk
  std::uint64_t total = 0;
  for (const TensorEntry& entry : entries) {
    total += add_entry(file, 0, entry);
    if (total > kMaxCopies * file.size()) reject(file, entry, "shares its bytes with too many others");
  }
  files_.push_back(std::move(file));
}

std::uint64_t TensorStore::add_entry(const File& file, std::uint64_t data_offset, const TensorEntry& entry) {
  const std::uint64_t file_size = file.size(), data_size = file_size - std::min(data_offset, file_size);
  const std::uint64_t values = count_values(file, entry), bytes = count_bytes(file, entry, values);
  if (entry.offset > data_size || bytes > data_size - entry.offset) {
    fail(ErrorKind::kBadFile, "{} is truncated: it ends before the tensor {} does; get the file again",
         file.path().string(), quote(entry.name));
  }
  Stored stored{
      {entry.name, entry.shape, bytes < 2 * values, entry.type, bytes}, files_.size(), data_offset + entry.offset, {}};
  if (!is_contiguous(entry)) stored.strides = entry.strides;
  if (!tensors_.emplace(entry.name, std::move(stored)).second) reject(file, entry, "appears twice in the model");
  return bytes;
}

std::vector<TensorInfo> TensorStore::list() const {
  std::vector<TensorInfo> infos;
  infos.reserve(tensors_.size());
  for (const auto& [name, stored] : tensors_) infos.push_back(stored.info);
  return infos;
}

void TensorStore::read_rows(const std::string& name, std::int64_t first_row, std::span<float> out) const {
  const TensorInfo& tensor = info(name);
  if (count_rows(tensor, first_row, out.size()) > 0) read_values(name, first_row * tensor.columns(), out);
}

void TensorStore::read_values(const std::string& name, std::int64_t first, std::span<float> out) const {
  const Stored& stored = at(name);
  stored.strides.empty() || out.empty() ? decode(stored, first, out) : gather(stored, first, out);
}

void TensorStore::read_bytes(const std::string& name, std::uint64_t first, std::span<std::byte> out) const {
  const Stored& stored = at(name);
  if (!stored.strides.empty() || first + out.size() > stored.info.bytes) {
    fail(ErrorKind::kBadFile, "the tensor {} is not stored as whole rows of bytes", quote(name));
  }
  files_[stored.file].read_at(stored.offset + first, out);
}

void TensorStore::gather(const Stored& stored, std::int64_t first, std::span<float> out) const {
  const auto place_of = [&](std::int64_t index) {
    std::int64_t place = 0;
    for (std::size_t i = stored.strides.size(); i-- > 0; index /= stored.info.shape[i]) {
      place += index % stored.info.shape[i] * stored.strides[i];
    }
    return place;
  };
  const std::lock_guard lock(gathered_->mutex);
  if (gathered_->tensor != &stored) {
    gathered_->tensor = nullptr;  // in case reading fails
    gathered_->values.resize(place_of(stored.info.rows() * stored.info.columns() - 1) + 1);
    decode(stored, 0, gathered_->values);
    gathered_->tensor = &stored;
  }
  for (std::int64_t i = 0; i < std::ssize(out); ++i) out[i] = gathered_->values[place_of(first + i)];
}

void TensorStore::decode(const Stored& stored, std::int64_t first, std::span<float> out) const {
  const File& file = files_[stored.file];
  const bool has_tokens = stored.info.type == kTokenIds.name && stored.info.name.ends_with(".token_ordering");
  const Encoding* encoding = has_tokens ? &kTokenIds : find_encoding(stored.info.type);
  if (encoding == nullptr) {
    fail(ErrorKind::kUnsupported, "the tensor {} in {} has the type {}; use a copy of the model in F32, F16 or BF16",
         quote(stored.info.name), file.path().string(), quote(stored.info.type));
  }
  std::array<std::uint8_t, 32768> buffer;  // small enough to be decoded from the cache
  std::uint64_t offset = stored.offset + first / encoding->block_values * encoding->block_bytes;
  while (std::ssize(out) >= encoding->block_values) {
    const std::int64_t blocks =
        std::min(std::ssize(out) / encoding->block_values, std::ssize(buffer) / encoding->block_bytes);
    const std::span bytes = std::span(buffer).first(blocks * encoding->block_bytes);
    file.read_at(offset, std::as_writable_bytes(bytes));
    encoding->decode(bytes.data(), blocks, out.data());
    offset += bytes.size();
    out = out.subspan(blocks * encoding->block_values);
  }
}

std::vector<float> TensorStore::read_all(const std::string& name) const {
  std::vector<float> values(info(name).rows() * info(name).columns());
  read_values(name, 0, values);
  return values;
}

const TensorStore::Stored& TensorStore::at(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) fail(ErrorKind::kBadFile, "the model has no tensor {}", quote(name));
  return found->second;
}

std::int64_t count_rows(const TensorInfo& tensor, std::int64_t first_row, std::size_t value_count) {
  const auto values = static_cast<std::int64_t>(value_count);
  const std::int64_t rows = tensor.columns() == 0 ? 0 : values / tensor.columns();
  if (rows * tensor.columns() != values || first_row < 0 || first_row > tensor.rows() - rows) {
    fail(ErrorKind::kInvalidArgument, "cannot read {} values from row {} of the tensor {}, which has {} rows of {}",
         values, first_row, quote(tensor.name), tensor.rows(), tensor.columns());
  }
  return rows;
}

}  // namespace nopal::source
