// The text that a browser would show, with plain marks where the layout carries meaning.
#include <charconv>
#include <iterator>
#include <utility>

#include "retrieval/document.h"
#include "retrieval/html_style.h"
#include "retrieval/text.h"

namespace nopal::retrieval {
namespace {

// Deeper elements keep their words but not their structure, so that recursion cannot overflow the stack.
constexpr int kMaxDepth = 128;
// A longer cell holds a part of the page, not a value.
constexpr std::size_t kMaxCellBytes = 1500;
constexpr int kMaxColumnSpan = 64;

bool starts_paragraph(std::string_view name) {
  return is_one_of(name, {"address", "article", "aside",    "blockquote", "caption", "center", "details", "dialog",
                          "div",     "dl",      "fieldset", "figcaption", "figure",  "footer", "form",    "header",
                          "hgroup",  "hr",      "legend",   "main",       "nav",     "p",      "section", "summary"});
}

int integer_attribute(const GumboNode& node, std::string_view name, int fallback) {
  const std::string_view text = trim(attribute_of(node, name).value_or(""));
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

std::string on_one_line(const Document& document) {
  std::string line;
  for (const Block& block : document.blocks) line.append(line.empty() ? "" : " ").append(block.text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

// Parentheses show where an exponent or a numerator of several terms ends.
std::string grouped(const std::string& term) {
  return term.find_first_of(" +-*/", 1) == kNoPosition ? term : "(" + term + ")";
}

class HtmlRenderer {
 public:
  HtmlRenderer(const HtmlStyle& style, CellCounter& cells, int depth) : style_(style), cells_(cells), depth_(depth) {}

  Document render_children(const GumboNode& node) && {
    visit_children(node);
    end_paragraph();
    return std::move(document_);
  }

 private:
  Document render_apart(const GumboNode& node) const {
    return HtmlRenderer(style_, cells_, depth_ + 1).render_children(node);
  }
  std::string inline_text(const GumboNode& node) const { return on_one_line(render_apart(node)); }

  void visit_children(const GumboNode& node) {
    for (const GumboNode* child : children_of(node)) visit(*child);
  }

  void visit(const GumboNode& node) {
    if (node.type != GUMBO_NODE_ELEMENT) return write(text_of(node));
    if (depth_ >= kMaxDepth) {
      return visit_nodes(node, [&](const GumboNode& inner) {
        write(inner.type == GUMBO_NODE_ELEMENT ? " " : std::string(text_of(inner)) + " ");
        return !style_.is_hidden(inner);
      });
    }
    if (style_.is_hidden(node)) return;
    ++depth_;
    const std::string name = name_of(node);
    if (is_one_of(name, {"del", "s", "strike"}) || style_.is_struck_out(node)) {
      const std::string text = inline_text(node);
      if (!text.empty()) write(" ~~" + text + "~~ ");
    } else if (!visit_block(node, name)) {
      visit_inline(node, name);
    }
    --depth_;
  }

  // Returns false if the element is not a block.
  bool visit_block(const GumboNode& node, const std::string& name) {
    const bool is_numbered_heading = name.size() == 2 && name[0] == 'h' && is_digit(name[1]);
    if (is_numbered_heading || (name == "title" && name_of(*node.parent) == "head")) {
      end_paragraph();
      document_.add(inline_text(node), is_numbered_heading ? name[1] - '0' : 1);
    } else if (name == "table") {
      visit_table(node);
    } else if (name == "ol" || name == "ul") {
      visit_list(node, name == "ol");
    } else if (starts_paragraph(name) || name == "pre") {
      end_paragraph();
      const bool was_preformatted = std::exchange(is_preformatted_, is_preformatted_ || name == "pre");
      visit_children(node);
      is_preformatted_ = was_preformatted;
      end_paragraph();
    } else if (is_one_of(name, {"br", "dd", "dt", "li", "mtr", "option", "textarea"})) {
      end_line();
      visit_children(node);
      end_line();
    } else {
      return false;
    }
    return true;
  }

  void visit_inline(const GumboNode& node, const std::string& name) {
    if (name == "sup" || name == "sub") {
      // 10<sup>3</sup> must not read as 103, but H<sub>2</sub>O should be found as H2O.
      const std::string text = inline_text(node);
      const bool follows_digit = !paragraph_.empty() && is_digit(paragraph_.back());
      if (!text.empty()) write((name == "sup" ? "^" : follows_digit ? "_" : "") + grouped(text));
      is_after_script_ = !text.empty();
    } else if (is_one_of(name, {"mfrac", "msqrt", "msub", "msubsup", "msup"})) {
      visit_formula(node, name);
    } else if (name == "rt") {
      write("(" + inline_text(node) + ")");
    } else if (name == "img") {
      write(" " + std::string(attribute_of(node, "alt").value_or("")) + " ");
    } else if (name == "input") {
      const std::string type = ascii_lower(attribute_of(node, "type").value_or(""));
      const std::string_view box = attribute_of(node, "checked") ? "[x]" : "[ ]";
      const std::string_view value =
          is_one_of(type, {"checkbox", "radio"}) ? box : attribute_of(node, "value").value_or("");
      if (!is_one_of(type, {"hidden", "password"})) write(" " + std::string(value) + " ");
    } else {
      // These are drawn apart from their neighbours, even with no space in the source.
      const bool is_box = is_one_of(name, {"button", "desc", "label", "math", "mn", "mtd", "svg", "text", "title"}) ||
                          attribute_of(node, "style").value_or("").find("display") != kNoPosition;
      if (is_box) write(" ");
      visit_children(node);
      if (is_box) write(" ");
    }
  }

  void visit_formula(const GumboNode& node, std::string_view name) {
    if (name == "msqrt") return write("√(" + inline_text(node) + ")");
    std::string_view operators = name == "mfrac" ? " /" : name == "msup" ? " ^" : " _^";
    for (const GumboNode* operand : children_of(node)) {
      if (operand->type != GUMBO_NODE_ELEMENT) continue;
      HtmlRenderer renderer(style_, cells_, depth_);
      renderer.visit(*operand);
      renderer.end_paragraph();
      write(operators[0] + grouped(on_one_line(renderer.document_)));
      if (operators.size() > 1) operators.remove_prefix(1);
    }
    write(" ");
  }

  void visit_list(const GumboNode& list, bool is_numbered) {
    const bool is_nested = name_of(*list.parent) == "li";
    if (!is_nested) end_paragraph();
    const auto is_item = [&](const GumboNode* node) { return name_of(*node) == "li" && !style_.is_hidden(*node); };
    const int step = attribute_of(list, "reversed") ? -1 : 1;
    const auto count = static_cast<int>(std::ranges::count_if(children_of(list), is_item));
    std::int64_t number = integer_attribute(list, "start", step < 0 ? count : 1);
    for (const GumboNode* child : children_of(list)) {
      if (is_numbered && is_item(child)) {
        if (attribute_of(*child, "value")) number = integer_attribute(*child, "value", 0);
        item_number_ = std::to_string(std::exchange(number, number + step)) + ". ";
      }
      visit(*child);
      if (is_item(child)) item_number_.clear();
    }
    if (!is_nested) end_paragraph();
  }

  // A cell that spans rows is repeated in each, so that every row can be read alone.
  struct RowSpan {
    std::string text;
    int rows_left = 0;
  };

  void visit_table(const GumboNode& table) {
    end_paragraph();
    std::vector<TableRow> rows;
    for (const GumboNode* section : children_of(table)) {
      if (!is_one_of(name_of(*section), {"thead", "tbody", "tfoot"}) || style_.is_hidden(*section)) {
        visit(*section);
        continue;
      }
      std::vector<RowSpan> spans;
      for (const GumboNode* row : children_of(*section)) {
        if (name_of(*row) == "tr" && !style_.is_hidden(*row)) read_row(*row, spans, rows);
      }
    }
    end_paragraph();
    document_.add_table(rows);
  }

  void read_row(const GumboNode& node, std::vector<RowSpan>& spans, std::vector<TableRow>& rows) {
    TableRow row;
    const auto repeat_spanning_cell = [&] {
      RowSpan& span = spans[row.size()];
      row.push_back(span.rows_left-- > 0 ? span.text : "");
      cells_.add(1, row.back().size());
    };
    std::vector<Block> blocks;
    bool is_layout = false;
    for (const GumboNode* cell : children_of(node)) {
      if (!is_one_of(name_of(*cell), {"td", "th"}) || style_.is_hidden(*cell)) continue;
      while (row.size() < spans.size() && spans[row.size()].rows_left > 0) repeat_spanning_cell();
      Document content = render_apart(*cell);
      std::string text = on_one_line(content);
      if (!text.empty() && (style_.is_struck_out(*cell) || style_.is_struck_out(node)))
        text.insert(0, "~~").append("~~");
      is_layout =
          is_layout || text.size() > kMaxCellBytes || std::ranges::any_of(content.blocks, [](const Block& block) {
            return block.is_table && block.text.find('\n') != kNoPosition;
          });
      std::ranges::move(content.blocks, std::back_inserter(blocks));
      const int row_span = is_layout ? 1 : integer_attribute(*cell, "rowspan", 1);
      for (int i = std::clamp(integer_attribute(*cell, "colspan", 1), 1, kMaxColumnSpan); i > 0; --i) {
        spans.resize(std::max(spans.size(), row.size() + 1));
        spans[row.size()] = {row_span > 1 ? text : "", std::max(row_span, 1) - 1};
        row.push_back(std::exchange(text, {}));
        cells_.add(1);
      }
    }
    while (row.size() < spans.size()) repeat_spanning_cell();
    if (!is_layout && (row.size() > 1 || blocks.size() <= 1)) return rows.push_back(std::move(row));
    // A table that only lays out the page keeps the headings and paragraphs in its cells.
    end_paragraph();
    document_.add_table(std::exchange(rows, {}));
    std::ranges::move(blocks, std::back_inserter(document_.blocks));
  }

  void write(std::string_view text) {
    constexpr std::string_view kNoBreakSpace = "\u00A0", kSoftHyphen = "\u00AD";
    while (!text.empty()) {
      const char c = text.starts_with(kNoBreakSpace) ? ' ' : text[0];
      const bool is_soft_hyphen = text.starts_with(kSoftHyphen);
      text.remove_prefix(is_soft_hyphen || text.starts_with(kNoBreakSpace) ? 2 : 1);
      if (is_soft_hyphen) continue;
      if (std::exchange(is_after_script_, false) && is_digit(c)) paragraph_ += ' ';
      if (is_preformatted_ || !is_ascii_space(c)) {
        if (!item_number_.empty()) paragraph_ += std::exchange(item_number_, {});
        paragraph_ += c;
      } else if (!paragraph_.empty() && !is_ascii_space(paragraph_.back())) {
        paragraph_ += ' ';
      }
    }
  }

  void end_line() {
    paragraph_.resize(trim_end(paragraph_, " ").size());
    if (!paragraph_.empty() && !paragraph_.ends_with('\n')) paragraph_ += '\n';
  }

  void end_paragraph() { document_.add(std::exchange(paragraph_, {})); }

  const HtmlStyle& style_;
  CellCounter& cells_;
  int depth_;
  Document document_;
  std::string paragraph_;
  std::string item_number_;  // written before the first character of a list's item
  bool is_preformatted_ = false;
  bool is_after_script_ = false;  // a digit that follows a superscript or subscript is not part of it
};

}  // namespace

Document read_html(std::string_view text, const Poll& poll) {
  const HtmlTree tree(text, poll);
  const HtmlStyle style(tree.root());
  CellCounter cells;
  return HtmlRenderer(style, cells, 0).render_children(tree.root());
}

}  // namespace nopal::retrieval
