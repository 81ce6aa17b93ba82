// The files of page/, which the build embeds.
#pragma once

#include <string_view>

namespace nopal::server {

class Reply;

struct PageFile {
  std::string_view name;
  std::string_view contents;
};

// Null if the path names none.
const PageFile* find_page_file(std::string_view path);
void send_page_file(const PageFile& file, Reply& reply);

}  // namespace nopal::server
