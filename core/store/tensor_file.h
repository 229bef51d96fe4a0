// Safetensors files in which every byte is covered by a checksum. See docs/model-file.md.

#ifndef KGSERVE_CORE_STORE_TENSOR_FILE_H_
#define KGSERVE_CORE_STORE_TENSOR_FILE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/matrix.h"
#include "core/base/status.h"
#include "core/base/thread_pool.h"
#include "core/store/atomic_file.h"
#include "core/store/byte_source.h"

namespace kgserve {

using Metadata = std::map<std::string, std::string>;

enum class DataType { kI64, kF32, kI32, kU8 };

// Gives some rows of a matrix that is not in memory.
using RowSource = std::function<Matrix(int first, int count)>;

struct Tensor {
  std::string name;
  DataType type;
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;
  RowSource rows = {};  // In place of the bytes.
};

inline Tensor TensorOf(std::string name, const Matrix& matrix) {
  return {std::move(name),
          DataType::kF32,
          {matrix.rows(), matrix.cols()},
          std::as_bytes(matrix.values())};
}

// Items of several values each are the rows of a matrix.
template <typename T>
Tensor TensorOf(std::string name, DataType type, const std::vector<T>& items) {
  const size_t value_size = type == DataType::kI64 ? 8 : (type == DataType::kU8 ? 1 : 4);
  std::vector<int64_t> shape = {std::ssize(items)};
  if (sizeof(T) > value_size) shape.push_back(sizeof(T) / value_size);
  return {std::move(name), type, shape, std::as_bytes(std::span(items))};
}

// Replaces `path` atomically. Returns the digest: a short hash of the whole content.
absl::StatusOr<std::string> WriteTensorFile(const Destination& destination,
                                            const Metadata& metadata, std::vector<Tensor> tensors);

// Damage of any kind is DATA_LOSS. Messages leave it to the caller to name the file.
class TensorFileReader {
 public:
  // Reads and verifies the header. Tensors are verified as they are read, using `pool`.
  static absl::StatusOr<TensorFileReader> Open(const std::string& path, ThreadPool& pool);
  static absl::StatusOr<TensorFileReader> Open(std::shared_ptr<const ByteSource> source,
                                               ThreadPool& pool);

  const std::shared_ptr<const ByteSource>& source() const { return source_; }
  const std::string& digest() const { return digest_; }
  // Empty if absent.
  std::string metadata(const std::string& key) const;

  bool Has(const std::string& name) const { return entries_.contains(name); }
  // In bytes: of one tensor, which may be absent, and of them all.
  int64_t SizeOf(const std::string& name) const;
  int64_t size() const;

  // Reads a tensor of any length into a vector of whole elements.
  template <typename T>
  absl::Status Read(const std::string& name, DataType type, std::vector<T>& out) const {
    KG_ASSIGN_OR_RETURN(const Entry* entry, Find(name, type));
    out.resize(entry->size / sizeof(T));
    if (entry->size % sizeof(T) != 0) return DataLoss("the tensor '{}' has the wrong size", name);
    return Read(name, *entry, 0, std::as_writable_bytes(std::span(out)));
  }

  // Reads a matrix that must have the given shape.
  absl::Status Read(const std::string& name, int rows, int cols, Matrix& out) const;
  absl::Status CheckShape(const std::string& name, int rows, int cols) const;
  // Reads from row `first` of a matrix whose shape has been checked.
  absl::Status ReadRows(const std::string& name, int first, MatrixView out) const;

  // Checks every tensor, and holds none.
  absl::Status Verify() const;

 private:
  struct Entry {
    std::string type;
    std::vector<int64_t> shape;
    uint64_t offset = 0;  // From the start of the file.
    uint64_t size = 0;
    size_t first_checksum = 0;
  };

  TensorFileReader(std::shared_ptr<const ByteSource> source, ThreadPool& pool)
      : source_(std::move(source)), pool_(&pool) {}

  absl::Status ReadHeader();
  absl::Status ParseHeader(std::string_view header);
  absl::StatusOr<const Entry*> Find(const std::string& name, DataType type) const;
  absl::Status Read(const std::string& name, const Entry& entry, uint64_t begin,
                    std::span<std::byte> out) const;
  absl::Status ReadBlock(const std::string& name, const Entry& entry, size_t block,
                         std::span<std::byte> out) const;

  std::shared_ptr<const ByteSource> source_;
  ThreadPool* pool_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
  std::vector<uint64_t> checksums_;
  std::string digest_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_TENSOR_FILE_H_
