#pragma once

#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace nopal::router {

// A Perl-style regular expression that ignores case, with ^ and $ at each line. Safe to share between threads.
class Pattern {
 public:
  explicit Pattern(std::string_view source);

  // `if_unsure` is the answer when the search would take too long or too much memory.
  bool occurs_in(std::string_view text, bool if_unsure) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace nopal::router
