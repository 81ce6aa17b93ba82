// The words that a browser would show. No tree is built, so broken and deeply nested pages cost nothing more.
#include "retrieval/html.h"

#include <utility>

#include "retrieval/document.h"
#include "retrieval/text.h"

namespace nopal::retrieval {
namespace {

// Lists of element names, each between spaces.
constexpr std::string_view kUnseen = " script style noscript template iframe ";
constexpr std::string_view kParagraphs =
    " address article aside blockquote body caption details div dl fieldset figcaption figure footer form header hr "
    "main nav ol p pre section summary table ul ";
constexpr std::string_view kLines = " br dd dt li option tr ";

bool is_in(std::string_view list, const std::string& name) { return list.find(" " + name + " ") != kNowhere; }

bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }

// `needle` is in lower case.
std::size_t find_any_case(std::string_view text, std::string_view needle) {
  return std::ranges::search(text, needle, {}, [](char c) { return lower(c); }).begin() - text.begin();
}

struct Tag {
  std::string name;
  bool closes;
  bool is_empty;  // as in <script/>
};

// Takes the rest of a tag whose "<" is gone.
Tag take_tag(std::string_view& text) {
  const bool closes = text.starts_with('/');
  if (closes) text.remove_prefix(1);
  std::size_t at = std::min(text.find_first_of(" \t\n\f/>"), text.size());
  Tag tag{lower(text.substr(0, at)), closes};
  char before = 0;
  for (; at < text.size() && text[at] != '>'; ++at) {
    const char c = text[at];
    if (before == '=' && (c == '"' || c == '\'')) at = std::min(text.find(c, at + 1), text.size());
    if (!is_space(c)) before = c;
  }
  tag.is_empty = before == '/';
  text.remove_prefix(std::min(at + 1, text.size()));
  return tag;
}

class Page {
 public:
  void write(std::string_view text) {
    for (const char c : replace_entities(text)) {
      if (is_preformatted_ || !is_space(c)) {
        paragraph_ += c;
      } else if (!paragraph_.empty() && !is_space(paragraph_.back())) {
        paragraph_ += ' ';
      }
    }
  }

  void meet(const Tag& tag) {
    const std::string& name = tag.name;
    const bool is_numbered = name.size() == 2 && name[0] == 'h' && name[1] >= '1' && name[1] <= '6';
    if (is_numbered || name == "title") {
      end_paragraph();
      // A title inside the page is a drawing's.
      const int level = is_numbered ? name[1] - '0' : document_.blocks.empty() ? 1 : 0;
      level_ = tag.closes ? 0 : level;
    } else if (is_in(kParagraphs, name)) {
      if (level_ == 0 || !paragraph_.empty()) end_paragraph();
      if (name == "pre") is_preformatted_ = !tag.closes;
    } else if (is_in(kLines, name)) {
      separate(level_ == 0 ? "\n" : " ");
    } else if ((name == "td" || name == "th") && !tag.closes) {
      separate(" | ");
    }
  }

  Document finish() {
    end_paragraph();
    return std::move(document_);
  }

 private:
  void end_paragraph() { document_.add(std::exchange(paragraph_, {}), std::exchange(level_, 0)); }

  void separate(std::string_view separator) {
    while (paragraph_.ends_with(' ')) paragraph_.pop_back();
    if (!paragraph_.empty() && !paragraph_.ends_with('\n')) paragraph_ += separator;
  }

  Document document_;
  std::string paragraph_;
  int level_ = 0;
  bool is_preformatted_ = false;
};

}  // namespace

Document read_html(std::string_view text) {
  Page page;
  while (!text.empty()) {
    page.write(take_until(text, "<"));
    if (text.empty()) break;
    if (text.starts_with("!--")) {
      take_until(text, "-->");
    } else if (text[0] == '!' || text[0] == '?') {
      take_until(text, ">");
    } else if (text[0] == '/' || is_letter(text[0])) {
      const Tag tag = take_tag(text);
      const bool hides = !tag.closes && !tag.is_empty && is_in(kUnseen, tag.name);
      if (hides) text.remove_prefix(find_any_case(text, "</" + tag.name));
      page.meet(tag);
    } else {
      page.write("<");
    }
  }
  return page.finish();
}

std::string html_charset(std::string_view bytes) {
  constexpr std::size_t kDeclaredWithin = 1024;
  const std::string start = lower(bytes.substr(0, kDeclaredWithin));
  std::string_view rest = start;
  take_until(rest, "charset=");
  if (rest.starts_with('"') || rest.starts_with('\'')) rest.remove_prefix(1);
  const std::string_view name = rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_"));
  // Browsers read these as their Windows supersets. A page that wrongly says UTF-8 is left to be recognised.
  if (name == "euc-kr" || name == "ks_c_5601-1987") return "CP949";
  if (name == "shift_jis") return "CP932";
  if (name == "gb2312" || name == "gbk") return "GB18030";
  return std::string(name.starts_with("utf") || name == "iso-8859-1" || name == "us-ascii" ? "" : name);
}

}  // namespace nopal::retrieval
