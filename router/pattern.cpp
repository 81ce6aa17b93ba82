#include "router/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "support/error.h"

namespace nopal::router {
namespace {

constexpr std::uint32_t kHeapKibibytes = 16 * 1024;

}  // namespace

Pattern::Pattern(std::string_view source) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr std::uint32_t kOptions = PCRE2_UTF | PCRE2_UCP | PCRE2_CASELESS | PCRE2_MULTILINE;
  code_.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), kOptions, &error, &offset, nullptr),
      pcre2_code_free);
  if (code_) return;
  std::array<char, 256> message{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  fail(ErrorKind::kInvalidArgument, "not a regular expression: {}, after {} characters", message.data(), offset);
}

bool Pattern::occurs_in(std::string_view text, bool if_unsure) const {
  const std::shared_ptr<pcre2_match_context> limits(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!limits || !match) return if_unsure;
  pcre2_set_heap_limit(limits.get(), kHeapKibibytes);
  const int status =
      pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0, match.get(), limits.get());
  return status >= 0 || (status != PCRE2_ERROR_NOMATCH && if_unsure);
}

}  // namespace nopal::router
