#include "core/store/npy.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/atomic_file.h"

namespace kgserve {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kMaxHeaderBytes = 4096;

struct Header {
  int rows;
  int cols;
  bool by_column;
  int planes;       // 2 for complex numbers.
  int value_bytes;  // Of one real number.
};

// The header is a Python dictionary, whose keys NumPy writes in order.
absl::StatusOr<Header> ReadHeader(std::istream& in) {
  std::array<char, 8> start = {};
  in.read(start.data(), start.size());
  if (std::string_view(start.data(), kMagic.size()) != kMagic)
    return InvalidArgument("not a .npy file");
  uint32_t size = 0;
  in.read(reinterpret_cast<char*>(&size), start[kMagic.size()] == 1 ? 2 : 4);
  std::string text(std::min(size, kMaxHeaderBytes), ' ');
  if (size > kMaxHeaderBytes || !in.read(text.data(), size))
    return DataLoss("the header is damaged");

  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  static const std::regex kForm(
      R"(\{'descr':'<(f4|f8|c8|c16)','fortran_order':(True|False),'shape':\((\d{1,9}),(\d{1,9})\),?\})");
  std::smatch parts;
  if (!std::regex_match(text, parts, kForm) || std::stoi(parts[3]) == 0 || std::stoi(parts[4]) == 0)
    return InvalidArgument("want a matrix of float32 or float64, or of complex numbers, not {}",
                           Quoted(text));
  const int planes = parts.str(1)[0] == 'c' ? 2 : 1;
  return Header{std::stoi(parts[3]), std::stoi(parts[4]), parts[2] == "True", planes,
                std::stoi(parts.str(1).substr(1)) / planes};
}

template <typename T>
void ReadValues(std::istream& in, const Header& header, Matrix& matrix) {
  const int length = header.by_column ? header.rows : header.cols;
  std::vector<T> line(static_cast<size_t>(length) * header.planes);
  for (int i = 0; i < (header.by_column ? header.cols : header.rows); ++i) {
    in.read(reinterpret_cast<char*>(line.data()), std::ssize(line) * header.value_bytes);
    const T* value = line.data();
    for (int j = 0; j < length; ++j) {
      for (int plane = 0; plane < header.planes; ++plane)
        matrix[header.by_column ? j : i][plane * header.cols + (header.by_column ? i : j)] =
            static_cast<float>(*value++);
    }
  }
}

absl::StatusOr<Matrix> Read(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  std::ifstream in(path, std::ios::binary);
  if (error || !in) return absl::ErrnoToStatus(error ? error.value() : errno, "cannot open");
  KG_ASSIGN_OR_RETURN(const Header header, ReadHeader(in));
  // Checked before anything is allocated.
  if (size - in.tellg() !=
      uint64_t{1} * header.rows * header.cols * header.planes * header.value_bytes)
    return DataLoss("the file's length is not that of {} x {} values", header.rows, header.cols);
  Matrix matrix(header.rows, header.cols * header.planes);
  header.value_bytes == sizeof(float) ? ReadValues<float>(in, header, matrix)
                                      : ReadValues<double>(in, header, matrix);
  if (!in) return DataLoss("cannot read");
  return matrix;
}

}  // namespace

absl::StatusOr<Matrix> ReadNpy(const std::string& path) {
  absl::StatusOr<Matrix> matrix = Read(path);
  KG_RETURN_IF_ERROR(WithContext(path, matrix.status()));
  return matrix;
}

absl::Status WriteNpy(const Matrix& matrix, const std::string& path) {
  // Version 1.0, with the length that makes the whole header 128 bytes.
  const std::string header =
      fmt::format("{}\x01{}\x76{}{:<117}\n", kMagic, '\0', '\0',
                  fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                              matrix.rows(), matrix.cols()));
  return WriteAtomically(path, [&](FILE* file) {
    return Put(std::as_bytes(std::span(header)), file) && Put(std::as_bytes(matrix.values()), file);
  });
}

}  // namespace kgserve
