// What most C++ tests need: a folder to write in, and a way to expect an Error.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/error.h"

namespace nopal::testing {

class TempFolder {
 public:
  TempFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "nopal-test-XXXXXX").string();
    path_ = mkdtemp(name.data());
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Use as EXPECT_THAT([&] { ... }, fails_with("part of the message")).
inline auto fails_with(const std::string& text) { return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)); }

}  // namespace nopal::testing
