// Markdown is parsed by md4c, which is loaded on first use, and then read as HTML, since it may contain HTML. Unlike a
// renderer, this keeps the inline marks and the targets of links: 2*3*4 must not become 234.
#include <fmt/core.h>
#include <md4c.h>

#include <iterator>
#include <new>

#include "retrieval/document.h"
#include "retrieval/text.h"
#include "support/error.h"
#include "support/system_library.h"

namespace nopal::retrieval {
namespace {

// Each use of a link reference repeats its target, so the HTML can be far longer than its source.
constexpr std::size_t kMaxHtmlBytes = 8 * kMaxTextBytes;

struct Md4c {
  SystemLibrary library{"md4c", {"libmd4c.so.0", "libmd4c.so", "libmd4c.dylib"}};
  NOPAL_IMPORT(library, md_parse);
};

// In a sentence, anything else between angle brackets is more likely to be text, as in List<String> or <your name>.
bool is_inline_html(std::string_view tag) {
  const std::string_view name = trim_start(tag, "</");
  return tag.starts_with("<!--") ||
         is_one_of(ascii_lower(name.substr(0, name.find_first_of(" \t/>"))),
                   {"a",  "abbr", "b",  "br", "code", "del",   "div",  "em",     "font",   "i",   "img", "ins", "kbd",
                    "li", "mark", "ol", "p",  "s",    "small", "span", "strike", "strong", "sub", "sup", "u",   "ul"});
}

class MarkdownToHtml {
 public:
  std::string convert(std::string_view text) && {
    static const Md4c kMd4c;
    // With MD_FLAG_UNDERLINE each underscore is a span of its own, so __init__ can be written back as it was.
    const MD_PARSER parser{
        .flags = MD_FLAG_TABLES | MD_FLAG_UNDERLINE,
        .enter_block = [](MD_BLOCKTYPE type, void* detail,
                          void* self) { return call(self, &MarkdownToHtml::block, type, detail, true); },
        .leave_block = [](MD_BLOCKTYPE type, void* detail,
                          void* self) { return call(self, &MarkdownToHtml::block, type, detail, false); },
        .enter_span = [](MD_SPANTYPE type, void* detail,
                         void* self) { return call(self, &MarkdownToHtml::span, type, detail, true); },
        .leave_span = [](MD_SPANTYPE type, void* detail,
                         void* self) { return call(self, &MarkdownToHtml::span, type, detail, false); },
        .text = [](MD_TEXTTYPE type, const char* start, MD_SIZE size,
                   void* self) { return call(self, &MarkdownToHtml::text, type, std::string_view(start, size)); }};
    const int status = kMd4c.md_parse(text.data(), text.size(), &parser, this);
    if (is_too_long()) fail(ErrorKind::kTooLong, "the Markdown expands to over {} MiB; split it", kMaxHtmlBytes >> 20);
    if (status != 0) throw std::bad_alloc();
    return std::move(html_);
  }

 private:
  bool is_too_long() const { return html_.size() > kMaxHtmlBytes; }

  // An exception must not cross md4c's frames.
  template <class Method, class... Arguments>
  static int call(void* self, Method method, Arguments... arguments) {
    auto* converter = static_cast<MarkdownToHtml*>(self);
    if (converter->is_too_long()) return -1;
    try {
      (converter->*method)(arguments...);
      return 0;
    } catch (const std::bad_alloc&) {
      return -1;
    }
  }

  void block(MD_BLOCKTYPE type, const void* detail, bool opens) {
    const auto tag = [&](std::string_view name) { html_ += fmt::format("<{}{}>", opens ? "" : "/", name); };
    switch (type) {
      case MD_BLOCK_UL: return tag("ul");
      case MD_BLOCK_OL: return tag(fmt::format("ol start={}", static_cast<const MD_BLOCK_OL_DETAIL*>(detail)->start));
      case MD_BLOCK_LI: return tag("li");
      case MD_BLOCK_H: return tag(fmt::format("h{}", static_cast<const MD_BLOCK_H_DETAIL*>(detail)->level));
      case MD_BLOCK_P: return tag("p");
      case MD_BLOCK_TABLE: return tag("table");
      case MD_BLOCK_TR: return tag("tr");
      case MD_BLOCK_TH:
      case MD_BLOCK_TD: return tag("td");
      case MD_BLOCK_HTML: is_in_html_block_ = opens; return;
      case MD_BLOCK_CODE: return code_block(*static_cast<const MD_BLOCK_CODE_DETAIL*>(detail), opens);
      default: return;
    }
  }

  void code_block(const MD_BLOCK_CODE_DETAIL& code, bool opens) {
    if (opens) html_ += "<pre>";
    if (code.fence_char != 0) html_.append(3, code.fence_char);
    if (opens) escape({code.info.text, code.info.size});
    html_ += opens ? "\n" : "</pre>";
  }

  void span(MD_SPANTYPE type, const void* detail, bool opens) {
    html_ += type == MD_SPAN_EM       ? "*"
             : type == MD_SPAN_STRONG ? "**"
             : type == MD_SPAN_CODE   ? "`"
             : type == MD_SPAN_U      ? "_"
                                      : "";
    if (type != MD_SPAN_A && type != MD_SPAN_IMG) return;
    html_ += !opens ? "](" : type == MD_SPAN_IMG ? "![" : "[";
    if (opens) return;
    const MD_ATTRIBUTE& target = type == MD_SPAN_A ? static_cast<const MD_SPAN_A_DETAIL*>(detail)->href
                                                   : static_cast<const MD_SPAN_IMG_DETAIL*>(detail)->src;
    if (const std::string_view url(target.text, target.size); !url.starts_with("data:")) escape(url);
    html_ += ")";
  }

  void text(MD_TEXTTYPE type, std::string_view text) {
    // A tag that spans lines comes in several pieces.
    if (type == MD_TEXT_HTML && text.starts_with('<')) is_tag_kept_ = is_inline_html(text);
    if (type == MD_TEXT_BR || type == MD_TEXT_SOFTBR) {
      html_ += "<br>";
    } else if (type == MD_TEXT_ENTITY || (type == MD_TEXT_HTML && (is_in_html_block_ || is_tag_kept_))) {
      html_ += text;
    } else {
      escape(text);
    }
  }

  void escape(std::string_view text) {
    for (const char c : text) html_ += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  }

  std::string html_;
  bool is_in_html_block_ = false;
  bool is_tag_kept_ = false;
};

}  // namespace

Document read_markdown(std::string_view text, const Poll& poll) {
  std::string_view front_matter;
  // YAML front matter is not Markdown, which would take its closing line for the underline of a heading.
  if (text.starts_with("---\n") && text.find("\n---\n") != kNoPosition)
    front_matter = take_until(text, "\n---\n").substr(3);
  Document document = read_plain(front_matter);
  std::ranges::move(read_html(MarkdownToHtml().convert(text), poll).blocks, std::back_inserter(document.blocks));
  return document;
}

}  // namespace nopal::retrieval
