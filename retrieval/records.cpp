// Tables of data, from CSV files and spreadsheets. Each row is read with the names of its columns.
#include <map>

#include "retrieval/document.h"
#include "retrieval/text.h"
#include "support/error.h"

namespace nopal::retrieval {
namespace {

// The separator and the header are chosen by this many rows.
constexpr std::size_t kSampleRows = 50;

// RFC 4180, leniently: a quote that does not start a cell is text.
TableRow take_row(std::string_view& text, char separator, CellCounter& cells) {
  TableRow row;
  for (char end = separator; end == separator;) {
    cells.add(1);
    std::string cell;
    while (text.starts_with('"')) {
      text.remove_prefix(1);
      cell.append(take_until(text, "\"")).append(text.starts_with('"') ? "\"" : "");
    }
    const std::size_t size = std::min(text.find_first_of(std::string{separator, '\n'}), text.size());
    row.emplace_back(trim(cell.append(text.substr(0, size))));
    end = size < text.size() ? text[size] : '\n';
    text.remove_prefix(std::min(size + 1, text.size()));
  }
  return row;
}

// The one that gives the most rows the same number of cells. A comma comes last, since numbers and prose have commas.
char choose_separator(std::string_view text) {
  char best = ',';
  std::size_t best_count = 0;
  for (const char separator : {'\t', ';', '|', ','}) {
    std::map<std::size_t, std::size_t> rows_by_size;
    std::string_view rest = text;
    CellCounter cells;
    for (std::size_t i = 0; i < kSampleRows && !rest.empty(); ++i) {
      const std::size_t size = take_row(rest, separator, cells).size();
      if (size < 2 || ++rows_by_size[size] <= best_count) continue;
      best = separator;
      best_count = rows_by_size[size];
    }
  }
  return best;
}

std::size_t filled_cells(const TableRow& row) { return row.size() - std::ranges::count(row, std::string()); }

bool is_number(const std::string& cell) {
  return std::ranges::any_of(cell, is_digit) && cell.find_first_not_of("0123456789.,:/%+- ") == kNoPosition;
}

// A year can head a column, but other numbers are data.
bool is_header(const TableRow& row) {
  return std::ranges::none_of(row, [](const std::string& cell) {
    const bool may_be_year = cell.size() == 4 && (cell.starts_with("19") || cell.starts_with("20"));
    return is_number(cell) && !may_be_year;
  });
}

}  // namespace

void Document::add_records(std::span<const TableRow> rows, std::span<const std::uint32_t> numbers) {
  // Titles and notes above the header fill fewer cells than the table's rows do.
  std::size_t width = 0;
  for (const TableRow& row : rows.first(std::min(rows.size(), kSampleRows))) width = std::max(width, filled_cells(row));
  const auto header = std::ranges::find_if(rows, [&](const TableRow& row) {
    return filled_cells(row) == width || 2 * filled_cells(row) > std::max<std::size_t>(width, 2);
  });
  if (width < 2 || header + 1 == rows.end() || !is_header(*header)) return add_table(rows, numbers);

  std::string title;
  for (const TableRow& row : std::span(rows.begin(), header)) {
    for (const std::string& cell : row) title += cell.empty() ? "" : cell + ' ';
  }
  position = numbers[0];
  add(title, 2);
  std::size_t bytes = 0;
  for (const TableRow& row : std::span(header + 1, rows.end())) {
    std::string record;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i].empty()) continue;
      record += record.empty() ? "" : "; ";
      if (i < header->size() && !(*header)[i].empty()) record += (*header)[i] + ": ";
      record += row[i];
    }
    bytes += record.size();
    if (bytes > 4 * kMaxTextBytes) fail(ErrorKind::kTooLong, "a table is too large with its header on every row");
    position = numbers[&row - rows.data()];
    add(record);
  }
}

Document read_csv(std::string_view text, const Poll& poll) {
  const char separator = choose_separator(text);
  std::vector<TableRow> rows;
  std::vector<std::uint32_t> numbers;
  CellCounter cells;
  for (std::size_t number = 1; !text.empty(); poll(), ++number) {
    TableRow row = take_row(text, separator, cells);
    if (filled_cells(row) == 0) continue;
    rows.push_back(std::move(row));
    numbers.push_back(number);
  }
  Document document{.unit = Unit::kRow};
  document.add_records(rows, numbers);
  return document;
}

}  // namespace nopal::retrieval
