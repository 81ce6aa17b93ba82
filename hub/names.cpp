#include "hub/names.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/strings.h"

namespace nopal::hub {
namespace {

bool is_id_word(std::string_view word) {
  constexpr std::size_t kMaxLength = 96;
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
  return !word.empty() && word.size() <= kMaxLength && word[0] != '.' && word[0] != '-' &&
         word.find_first_not_of(kAllowed) == std::string_view::npos;
}

// Zero if the text does not start with a number.
unsigned to_number(std::string_view digits) {
  unsigned number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

}  // namespace

std::optional<HubId> HubId::parse(std::string_view text) {
  const std::string_view head = text.substr(0, text.find(':')), repo = head.substr(0, head.find('@'));
  const std::size_t slash = repo.find('/');
  if (slash == std::string_view::npos || !is_id_word(repo.substr(0, slash)) || !is_id_word(repo.substr(slash + 1))) {
    return std::nullopt;
  }
  if (head == text && (is_model_file(head) || head.ends_with(".safetensors"))) return std::nullopt;

  HubId id{std::string(repo), {}, {}};
  if (repo != head) {
    const std::string_view revision = head.substr(repo.size() + 1);
    if (!is_safe_path(revision)) {
      fail(ErrorKind::kInvalidArgument, "what follows \"{}@\" must name a branch, a tag or a commit", repo);
    }
    if (revision != "main") id.revision = revision;
  }
  if (head == text) return id;
  id.file = text.substr(head.size() + 1);
  if (is_safe_path(id.file) && is_model_file(id.file)) {
    id.file = split_parts(id.file).front();
  } else if (is_id_word(id.file) && id.file.find('.') == std::string::npos) {
    for (char& c : id.file) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  } else {
    fail(ErrorKind::kInvalidArgument,
         "what follows \"{}:\" must name a .gguf or .cact file in that repository, or a quantization such as Q4_K_M",
         repo);
  }
  return id;
}

bool HubId::names_quantization() const { return !file.empty() && !is_model_file(file); }

bool has_quantization(const std::string& path, std::string_view quantization) {
  const std::vector<std::string> parts = split_parts(path);
  const std::string name = "/" + ascii_lower(path);
  if (!path.ends_with(".gguf") || parts.front() != path || is_projector(path)) return false;
  const std::string stem = name.substr(0, name.rfind(parts.size() > 1 ? "-00001-of-" : ".gguf"));
  return std::ranges::any_of(std::string_view("/-._"),
                             [&](char separator) { return stem.ends_with(separator + ascii_lower(quantization)); });
}

bool is_projector(const std::string& path) {
  return path.ends_with(".gguf") && ascii_lower(path).find("mmproj") != std::string::npos;
}

std::string projector_name(const std::string& file_name) { return "mmproj-" + file_name; }

bool is_safe_path(std::string_view path) {
  if (std::ranges::any_of(path, [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; })) return false;
  const std::string bounded = fmt::format("/{}/", path);
  return std::ranges::none_of(std::initializer_list<const char*>{"//", "/./", "/../"},
                              [&](const char* step) { return bounded.find(step) != std::string::npos; });
}

bool is_model_file(std::string_view path) { return path.ends_with(".gguf") || path.ends_with(".cact"); }

std::vector<std::string> split_parts(const std::string& path) {
  constexpr std::size_t kSuffixLength = std::string_view("-00001-of-00003.gguf").size();
  if (path.size() <= kSuffixLength) return {path};
  const std::string_view stem = std::string_view(path).substr(0, path.size() - kSuffixLength);
  const std::string_view suffix = std::string_view(path).substr(stem.size());
  const unsigned index = to_number(suffix.substr(1, 5));
  const unsigned count = to_number(suffix.substr(10, 5));
  const auto part = [&](unsigned i) { return fmt::format("{}-{:05}-of-{:05}.gguf", stem, i, count); };
  if (index == 0 || index > count || part(index) != path) return {path};

  std::vector<std::string> parts;
  for (unsigned i = 1; i <= count; ++i) parts.push_back(part(i));
  return parts;
}

}  // namespace nopal::hub
