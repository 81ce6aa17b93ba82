#include "support/toml.h"

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
// Some of toml++'s assertions fail on a malformed file, just before it reports the mistake. Under NDEBUG it would
// let the compiler assume them.
#define TOML_ASSERT(condition) static_assert(true)
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <algorithm>

#include "support/encoding.h"
#include "support/json.h"

namespace nopal {
namespace {

constexpr std::size_t kMaxBytes = 256 << 10;
// toml++ bounds the depth of brackets, but recurses once for each dot of a key.
constexpr std::ptrdiff_t kMaxDots = 4096;
constexpr int kMaxDepth = 16;

// A container gets all its slots before any is filled, so that the addresses in `source.lines` stay valid.
void copy_node(const toml::node& node, int depth, Json& value, Setting::Source& source) {
  const unsigned line = source.lines[&value] = node.source().begin.line;
  if (depth > kMaxDepth) {
    fail(ErrorKind::kInvalidArgument, "{}:{}: it nests more than {} levels deep", source.name, line, kMaxDepth);
  }
  value = Json::value_t::discarded;  // a date or a time, which no key takes
  if (const toml::table* table = node.as_table()) {
    auto& members = (value = Json::object()).get_ref<Json::object_t&>();
    members.reserve(table->size());
    for (const auto& [name, member] : *table) {
      copy_node(member, depth + 1, members.emplace_back(name.str(), nullptr).second, source);
    }
  } else if (const toml::array* array = node.as_array()) {
    value = Json::array_t(array->size());
    for (std::size_t i = 0; i < array->size(); ++i) copy_node((*array)[i], depth + 1, value[i], source);
  }
  if (node.is_boolean()) value = node.as_boolean()->get();
  if (node.is_integer()) value = node.as_integer()->get();
  if (node.is_floating_point()) value = node.as_floating_point()->get();
  if (node.is_string()) value = node.as_string()->get();
}

toml::table parse(const Path& path) {
  const std::string bytes = read_file(path);
  if (bytes.size() > kMaxBytes || std::ranges::count(bytes, '.') > kMaxDots) {
    fail(ErrorKind::kTooLong, "{} is too large for a configuration: the limits are {} KiB and {} dots", path.string(),
         kMaxBytes >> 10, kMaxDots);
  }
  try {
    return toml::parse(decode_text(bytes, path.string(), std::nullopt));
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::kInvalidArgument, "{}:{}: not valid TOML: {}", path.string(), error.source().begin.line,
         error.description());
  }
}

}  // namespace

Setting read_toml(const Path& path) {
  const auto values = std::make_shared<Json>();
  const auto source = std::make_shared<Setting::Source>(
      Setting::Source{path.string(), std::filesystem::absolute(path).parent_path(), {}, values});
  copy_node(parse(path), 0, *values, *source);
  return {*values, "", source};
}

}  // namespace nopal
