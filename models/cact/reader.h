// An open .cact file. Opening checks the header and the directory; `verify` checks the tensors.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/cact/format.h"
#include "models/cact/tensor.h"
#include "support/file.h"
#include "support/json_fwd.h"
#include "support/mapped_file.h"

namespace nopal::cact {

class Reader {
 public:
  // The model starts at `offset`, a multiple of 4. At offset 0 it must be the whole file.
  explicit Reader(const File& file, std::uint64_t offset = 0);
  // The bytes, aligned to 8, must outlive the reader.
  Reader(std::span<const std::byte> bytes, std::string name);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  const std::string& name() const { return name_; }
  const Header& header() const { return header_; }
  const Json& metadata() const { return *metadata_; }
  // In the order of the file.
  std::span<const Tensor> tensors() const { return tensors_; }
  // Null if there is none.
  const Tensor* find(std::string_view name) const;
  // Of everything but blobs.
  std::uint64_t weight_bytes() const;

  // Reads every byte, and names the first tensor that is damaged.
  void verify() const;
  // Fails if the file has been overwritten since it was opened. This costs one fstat.
  void require_intact() const;
  // Frees the resident pages. They are read again as they are used.
  void release_pages() const;

 private:
  void read(std::uint64_t offset, bool exact_size);
  bool is_unchanged() const;
  void read_header(bool exact_size);
  void read_entry(const Entry& entry, std::string_view names, std::uint64_t expected_offset);
  [[noreturn]] void damaged(std::string_view detail) const;

  std::string name_;
  std::optional<MappedFile> file_;  // none for a model in the app's memory
  std::span<const std::byte> bytes_;
  Header header_{};
  std::string directory_;  // a copy, so that names stay valid if the file is overwritten
  std::unique_ptr<Json> metadata_;
  std::vector<Tensor> tensors_;
  std::vector<const Tensor*> by_name_;
};

// Where the files that have passed verification are remembered.
struct Stamps {
  Path folder;                                 // empty for nowhere
  std::function<void(std::string_view)> warn;  // hears of a stamp that cannot be written; may be empty
};

// Opens a file, and verifies it unless a stamp shows that this very file has passed before.
std::unique_ptr<Reader> open_verified(const File& file, std::uint64_t offset, const Stamps& stamps);
inline std::unique_ptr<Reader> open_verified(const Path& path, const Stamps& stamps) {
  return open_verified(File::open(path), 0, stamps);
}

}  // namespace nopal::cact
