#include "tools/server/api/page.h"

#include "tools/server/http/reply.h"

namespace nopal::server {
namespace {

constexpr PageFile kPageFiles[] = {
#include "page.inc"
};

// Nothing comes from elsewhere, no string can become markup, and no other site can frame the page.
constexpr const char* kPagePolicy =
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

const char* media_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

}  // namespace

const PageFile* find_page_file(std::string_view path) {
  if (!path.starts_with('/')) return nullptr;
  const auto* found = std::ranges::find(kPageFiles, path == "/" ? "index.html" : path.substr(1), &PageFile::name);
  return found == std::end(kPageFiles) ? nullptr : found;
}

void send_page_file(const PageFile& file, Reply& reply) {
  reply.add_header("Content-Security-Policy", kPagePolicy);
  reply.send(200, media_type(file.name), std::string(file.contents));
}

}  // namespace nopal::server
