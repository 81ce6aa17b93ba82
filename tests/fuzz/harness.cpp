#include "tests/fuzz/harness.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/json.h"

namespace nopal::fuzz {

std::string_view take_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find(kDivider));
  input.remove_prefix(std::min(part.size() + kDivider.size(), input.size()));
  return part;
}

void overwrite_words(std::span<std::byte> bytes, const Json& edits) {
  const std::int64_t words = std::ssize(bytes) / 4;
  if (words == 0) return;
  for (const Json& edit : edits) {
    if (!edit.is_array() || edit.size() != 2 || !edit[0].is_number_integer() || !edit[1].is_number_integer()) continue;
    const auto value = edit[1].get<std::uint32_t>();
    std::memcpy(&bytes[(edit[0].get<std::int64_t>() % words + words) % words * 4], &value, sizeof value);
  }
}

const Path& empty_folder() {
  struct Folder {
    Path path = mkdtemp((std::filesystem::temp_directory_path() / "nopal-fuzz-XXXXXX").string().data());
    ~Folder() { std::filesystem::remove_all(path); }
  };
  static const Folder folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) std::filesystem::remove_all(entry);
  return folder.path;
}

void write_file(const Path& path, std::string_view contents) {
  File::open_or_create(path).write_at(0, std::as_bytes(std::span(contents)));
}

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "it does not hold that {}\n", property);
  std::abort();
}

}  // namespace nopal::fuzz
