#ifndef KGSERVE_CLIENT_TABLE_H_
#define KGSERVE_CLIENT_TABLE_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kgserve {

// Rows of cells, for a terminal or a spreadsheet. Users' text stays text in both.
class Table {
 public:
  // A column whose name begins with '#' holds numbers. The mark is not shown.
  explicit Table(std::vector<std::string> columns) : columns_(std::move(columns)) {}

  // Each fills the next cell, row by row.
  Table& Text(std::string_view text);
  Table& Count(int64_t count);
  Table& Number(std::optional<float> number, int decimals);

  // A line under the row that was just filled, which only text shows.
  void Remark(std::string_view text);

  // Aligned, under a header, and without the columns that are empty.
  std::string AsText() const;
  std::string CsvHeader() const;
  std::string CsvRows() const;

 private:
  struct Cell {
    std::string text;
    std::optional<float> number = {};
    int decimals = 0;
  };

  bool Numeric(size_t column) const { return columns_[column].starts_with('#'); }
  std::string Title(size_t column) const {
    return columns_[column].substr(Numeric(column) ? 1 : 0);
  }

  std::vector<std::string> columns_;
  std::vector<Cell> cells_;
  std::map<size_t, std::string> remarks_;  // By the number of cells before them.
};

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_TABLE_H_
