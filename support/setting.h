// A value of a configuration, from a TOML file or from JSON options. A mistake is an error that names its origin and
// its key, such as "nopal.toml:7: placement.deny: expected some text in quotes".
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/checked_value.h"
#include "support/file.h"

namespace nopal {

class Setting final : public CheckedValue {
 public:
  using Names = std::vector<std::string_view>;
  using Members = std::vector<std::pair<std::string, Setting>>;

  // What all the settings of one configuration share.
  struct Source {
    std::string name;                       // a file's path, or words such as "the request"
    Path folder;                            // that relative paths start from
    std::map<const Json*, unsigned> lines;  // of each value of a file
    std::shared_ptr<const Json> values;     // null if the caller owns them
  };

  Setting(const Json& value, std::string key, std::shared_ptr<const Source> source)
      : CheckedValue(value), key_(std::move(key)), source_(std::move(source)) {}
  // `object` is the value of `key` in an app's options, and must outlive the setting.
  static Setting from_json(const Json& object, std::string key, std::string origin);

  const std::string& key() const { return key_; }
  std::string origin() const;
  const Path& folder() const { return source_->folder; }

  // A null value counts as missing, in a section and in a list.
  Members members() const;
  Members members(const Names& known) const;
  // One value counts as a list of one.
  std::vector<Setting> items() const;

  std::string string() const;
  std::vector<std::string> strings() const;
  std::string one_of(const Names& choices) const;
  // A string, number or boolean, or a list of them joined by commas.
  std::string text() const;

  std::string beside_file(const std::string& path) const { return (folder() / path).lexically_normal().string(); }
  // Text that may be a path goes by its look: it is one if it starts with "./" or "../", or if it has a dot or a slash
  // and names something beside the file.
  std::string name_or_path() const;

  [[noreturn]] void reject(std::string_view problem) const;

 private:
  [[noreturn]] void reject_type(std::string_view expected) const override;

  std::string key_;
  std::shared_ptr<const Source> source_;
};

}  // namespace nopal
