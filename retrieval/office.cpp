// Word, PowerPoint, OpenDocument text and EPUB. Deleted and hidden text is left out, as a reader would not see it.
#include "retrieval/office.h"

#include <charconv>

#include "retrieval/text.h"
#include "support/error.h"
#include "support/percent_encoding.h"

namespace nopal::retrieval {
namespace {

constexpr std::size_t kMaxSpan = 64;

// How one format spells paragraphs and tables.
struct Markup {
  std::string_view table, row, cell;
  std::function<std::string(const XmlNode&)> text;
  std::function<int(const XmlNode&)> level;         // of a paragraph
  std::function<std::size_t(const XmlNode&)> span;  // the columns of a cell
  mutable CellCounter cells{};                      // of the whole document
};

bool is_unseen(const XmlNode& node) {
  // A Fallback repeats its sibling for older programs, and rPh is a reading aid.
  if (is_one_of(node.name, {"del", "moveFrom", "Fallback", "rPh", "tracked-changes", "annotation"})) return true;
  const XmlNode& hidden = node["rPr"]["vanish"];
  return !hidden.name.empty() && !is_one_of(hidden.attribute("val"), {"0", "false", "off"});
}

// NOLINTBEGIN(misc-no-recursion): a package bounds the depth of its XML
void add_blocks(const XmlNode& node, const Markup& markup, Document& document) {
  if (is_unseen(node)) return;
  if (node.name == "p" || node.name == "h") return document.add(markup.text(node), markup.level(node));
  if (node.name != markup.table) {
    for (const XmlNode& child : node.children) add_blocks(child, markup, document);
    return;
  }
  std::vector<TableRow> rows;
  for (const XmlNode* row : node.all(markup.row)) {
    TableRow& cells = rows.emplace_back();
    for (const XmlNode* cell : row->all(markup.cell)) {
      const std::size_t span = std::clamp<std::size_t>(markup.span(*cell), 1, kMaxSpan);
      markup.cells.add(span);
      cells.emplace_back(trim(markup.text(*cell)));
      cells.resize(cells.size() + span - 1);
    }
  }
  document.add_table(rows);
}

std::string open_document_text(const XmlNode& node) {
  if (is_unseen(node)) return "";
  std::string text = is_one_of(node.name, {"s", "tab", "note"}) ? " " : node.text;
  for (const XmlNode& child : node.children) text += open_document_text(child);
  return is_one_of(node.name, {"p", "h", "line-break", "note-citation"}) ? text + '\n' : text;
}

}  // namespace

std::string text_of_runs(const XmlNode& node) {
  if (node.name == "t") return std::string(node.value());
  if (is_unseen(node) || node.name == "pPr") return "";
  std::string text = node.name == "tab" ? " " : node.name == "noBreakHyphen" ? "-" : "";
  if (node["rPr"]["vertAlign"].attribute("val") == "superscript") text += '^';
  for (const XmlNode& child : node.children) text += text_of_runs(child);
  return is_one_of(node.name, {"p", "br", "cr"}) ? text + '\n' : text;
}
// NOLINTEND(misc-no-recursion)

std::size_t whole_number(std::string_view text, std::size_t fallback) {
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

std::map<std::string, std::string, std::less<>> related_parts(const Package& package, const std::string& part) {
  std::map<std::string, std::string, std::less<>> parts;
  const std::string list = Package::resolve(part, "_rels/" + Path(part).filename().string() + ".rels");
  if (!package.has(list)) return parts;
  const XmlNode links = package.xml(list);
  for (const XmlNode& link : links.children) {
    parts.emplace(link.attribute("Id"), Package::resolve(part, link.attribute("Target")));
  }
  return parts;
}

Document read_docx(const Package& package) {
  // A style's id is in the writer's language, but its name is not.
  std::map<std::string, int, std::less<>> levels;
  const XmlNode styles = package.has("word/styles.xml") ? package.xml("word/styles.xml") : XmlNode();
  for (const XmlNode& style : styles.children) {
    const std::string name = ascii_lower(style["name"].attribute("val"));
    if (name == "title") levels.emplace(style.attribute("styleId"), 1);
    if (name.starts_with("heading "))
      levels.emplace(style.attribute("styleId"), std::min<std::size_t>(whole_number(name.substr(8), 1), 5) + 1);
  }
  const auto level = [&](const XmlNode& paragraph) {
    const auto found = levels.find(paragraph["pPr"]["pStyle"].attribute("val"));
    return found != levels.end() ? found->second : 0;
  };
  const auto span = [](const XmlNode& cell) { return whole_number(cell["tcPr"]["gridSpan"].attribute("val"), 1); };
  const Markup markup{"tbl", "tr", "tc", text_of_runs, level, span};

  Document document;
  add_blocks(package.xml("word/document.xml"), markup, document);
  for (const char* part : {"word/footnotes.xml", "word/endnotes.xml"}) {
    if (package.has(part)) add_blocks(package.xml(part), markup, document);
  }
  return document;
}

Document read_pptx(const Package& package) {
  const Markup markup{
      "tbl", "tr", "tc", text_of_runs, [](const XmlNode&) { return 0; }, [](const XmlNode&) { return 1U; }};
  const auto role = [](const XmlNode& shape) { return shape["nvSpPr"]["nvPr"]["ph"].attribute("type"); };
  auto parts = related_parts(package, "ppt/presentation.xml");
  const XmlNode presentation = package.xml("ppt/presentation.xml");
  Document document;
  std::size_t number = 0;
  for (const XmlNode* entry : presentation["sldIdLst"].all("sldId")) {
    const std::string& part = parts[std::string(entry->attribute("r:id"))];
    const XmlNode slide = package.xml(part);
    const std::vector<XmlNode>& shapes = slide["cSld"]["spTree"].children;
    const auto title = std::ranges::find_if(
        shapes, [&](const XmlNode& shape) { return is_one_of(role(shape), {"title", "ctrTitle"}); });
    document.add(fmt::format("Slide {}{}", ++number, title != shapes.end() ? ": " + text_of_runs(*title) : ""), 1);
    for (auto shape = shapes.begin(); shape != shapes.end(); ++shape) {
      if (shape != title) add_blocks(*shape, markup, document);
    }
    for (const auto& [id, related] : related_parts(package, part)) {
      if (!related.starts_with("ppt/notesSlides/")) continue;
      const XmlNode notes = package.xml(related);
      for (const XmlNode* shape : notes.all("sp")) {
        if (role(*shape) == "body") add_blocks(*shape, markup, document);
      }
    }
  }
  return document;
}

Document read_odt(const Package& package) {
  const auto level = [](const XmlNode& node) {
    return node.name == "h"
               ? static_cast<int>(std::min<std::size_t>(whole_number(node.attribute("outline-level"), 1), 6))
               : 0;
  };
  const auto span = [](const XmlNode& cell) {
    return whole_number(cell.attribute("number-columns-spanned"),
                        whole_number(cell.attribute("number-columns-repeated"), 1));
  };
  Document document;
  add_blocks(package.xml("content.xml")["body"], {"table", "table-row", "table-cell", open_document_text, level, span},
             document);
  return document;
}

Document read_epub(const Package& package) {
  const std::string contents(package.xml("META-INF/container.xml")["rootfiles"]["rootfile"].attribute("full-path"));
  const XmlNode book = package.xml(contents);
  std::map<std::string_view, std::string> parts;
  for (const XmlNode* item : book["manifest"].all("item")) {
    parts[item->attribute("id")] = Package::resolve(contents, percent_decoded(item->attribute("href")));
  }
  Document document;
  for (const XmlNode* entry : book["spine"].all("itemref")) {
    // Each chapter is read once, however often it is listed.
    const auto part = parts.extract(entry->attribute("idref"));
    if (part.empty() || part.mapped().ends_with(".svg")) continue;
    Document chapter = read_text(package.name() + "/chapter.xhtml", package.bytes(part.mapped()), "", package.poll());
    std::ranges::move(chapter.blocks, std::back_inserter(document.blocks));
  }
  return document;
}

}  // namespace nopal::retrieval
