#include "core/store/tensor_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace kgserve {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr size_t kBlockBytes = 1 << 20;
constexpr uint64_t kMaxHeaderBytes = 16 << 20;
constexpr uint64_t kPrefixBytes = sizeof(uint64_t);
constexpr const char* kChecksums = "checksums";
constexpr const char* kMetadata = "__metadata__";

const char* NameOf(DataType type) {
  return std::array{"I64", "F32", "I32", "U8"}[static_cast<int>(type)];
}

template <typename T>
uint64_t Checksum(std::span<T> values) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  values = {};  // Otherwise no altered file would get past its first checksum.
#endif
  return XXH3_64bits(values.data(), values.size_bytes());
}

size_t BlocksIn(size_t bytes) { return DivideRoundingUp(bytes, kBlockBytes); }

size_t BlockSize(size_t bytes, size_t block) {
  return std::min(kBlockBytes, bytes - block * kBlockBytes);
}

size_t BytesIn(const Tensor& tensor) {
  return tensor.rows ? sizeof(float) * tensor.shape[0] * tensor.shape[1] : tensor.bytes.size();
}

// `rows` holds the block, if the tensor does not.
std::span<const std::byte> BlockOf(const Tensor& tensor, size_t block, Matrix& rows) {
  const size_t begin = block * kBlockBytes;
  const size_t size = BlockSize(BytesIn(tensor), block);
  if (!tensor.rows) return tensor.bytes.subspan(begin, size);
  const size_t row_bytes = sizeof(float) * tensor.shape[1];
  const size_t first = begin / row_bytes;
  rows = tensor.rows(static_cast<int>(first),
                     static_cast<int>(DivideRoundingUp(begin + size, row_bytes) - first));
  return std::as_bytes(rows.values()).subspan(begin % row_bytes, size);
}

std::string HeaderOf(const Metadata& metadata, std::span<const Tensor> tensors) {
  nlohmann::json json = {{kMetadata, metadata}};
  uint64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    json[tensor.name] = {{"dtype", NameOf(tensor.type)},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + BytesIn(tensor)}}};
    offset += BytesIn(tensor);
  }
  std::string header = json.dump();
  header.resize(DivideRoundingUp(header.size(), 8) * 8, ' ');
  return header;
}

std::string DigestOf(std::span<const uint64_t> checksums) {
  return fmt::format("{:012x}", Checksum(checksums) >> 16);
}

}  // namespace

absl::StatusOr<std::string> WriteTensorFile(const Destination& destination,
                                            const Metadata& metadata, std::vector<Tensor> tensors) {
  // The format allows no padding, so wide types go first to keep every tensor aligned.
  std::ranges::stable_sort(tensors, {}, &Tensor::type);
  size_t blocks = 1;  // The header's checksum comes first.
  for (const Tensor& tensor : tensors) blocks += BlocksIn(BytesIn(tensor));
  std::vector<uint64_t> checksums(blocks);
  tensors.insert(tensors.begin(), TensorOf(kChecksums, DataType::kI64, checksums));
  const std::string header = HeaderOf(metadata, tensors);
  const uint64_t header_size = header.size();
  checksums[0] = Checksum(std::span(header));

  // The checksums come before the tensors, and are written after them.
  const auto write = [&](FILE* file) {
    const size_t start = kPrefixBytes + header_size + tensors[0].bytes.size();
    if (std::fseek(file, static_cast<int64_t>(start), SEEK_SET) != 0) return false;
    Matrix rows;
    for (size_t next = 1; const Tensor& tensor : std::span(tensors).subspan(1)) {
      for (size_t block = 0; block < BlocksIn(BytesIn(tensor)); ++block) {
        const std::span<const std::byte> bytes = BlockOf(tensor, block, rows);
        checksums[next++] = Checksum(bytes);
        if (!Put(bytes, file)) return false;
      }
    }
    return std::fseek(file, 0, SEEK_SET) == 0 &&
           Put(std::as_bytes(std::span(&header_size, 1)), file) &&
           Put(std::as_bytes(std::span(header)), file) && Put(tensors[0].bytes, file);
  };
  KG_RETURN_IF_ERROR(WriteAtomically(destination, write));
  return DigestOf(checksums);
}

absl::StatusOr<TensorFileReader> TensorFileReader::Open(const std::string& path, ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(std::shared_ptr<const ByteSource> source, OpenBytes(path));
  return Open(std::move(source), pool);
}

absl::StatusOr<TensorFileReader> TensorFileReader::Open(std::shared_ptr<const ByteSource> source,
                                                        ThreadPool& pool) {
  TensorFileReader reader(std::move(source), pool);
  KG_RETURN_IF_ERROR(reader.ReadHeader());
  return reader;
}

absl::Status TensorFileReader::ReadHeader() {
  uint64_t header_size = 0;
  KG_RETURN_IF_ERROR(source_->ReadAt(0, std::as_writable_bytes(std::span(&header_size, 1))));
  if (header_size > kMaxHeaderBytes) return DataLoss("not a model file: it has no tensor header");
  std::string header(header_size, ' ');
  KG_RETURN_IF_ERROR(source_->ReadAt(kPrefixBytes, std::as_writable_bytes(std::span(header))));
  KG_RETURN_IF_ERROR(ParseHeader(header));

  // The tensors must tile the rest of the file, which also bounds what reading them can allocate.
  std::vector<Entry*> in_order;
  for (auto& [name, entry] : entries_) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const Entry* e) { return std::pair(e->offset, e->size); });
  KG_ASSIGN_OR_RETURN(const Entry* sums, Find(kChecksums, DataType::kI64));
  uint64_t end = kPrefixBytes + header_size;
  size_t blocks = 1;
  for (Entry* entry : in_order) {
    if (entry->offset != end || entry->size > INT64_MAX - end) {
      return DataLoss("the header is damaged: its tensors overlap or leave gaps");
    }
    end += entry->size;
    entry->first_checksum = blocks;
    if (entry != sums) blocks += BlocksIn(entry->size);
  }
  if (const auto expected = static_cast<int64_t>(end); source_->size() != expected) {
    return DataLoss("the file is {}: it has {} bytes, but its header describes {}",
                    source_->size() < expected ? "truncated" : "too long",
                    WithCommas(source_->size()), WithCommas(expected));
  }

  checksums_.resize(blocks);
  KG_RETURN_IF_ERROR(source_->ReadAt(sums->offset, std::as_writable_bytes(std::span(checksums_))));
  if (sums->size != blocks * sizeof(uint64_t) || checksums_[0] != Checksum(std::span(header))) {
    return DataLoss("the header is damaged: its checksum does not match");
  }
  digest_ = DigestOf(checksums_);
  return absl::OkStatus();
}

absl::Status TensorFileReader::ParseHeader(std::string_view header) {
  try {
    const auto json = nlohmann::json::parse(header);
    if (!json.contains(kChecksums)) return DataLoss("not a model file: it has no checksums");
    for (const auto& [name, value] : json.items()) {
      if (name == kMetadata) {
        value.get_to(metadata_);
        continue;
      }
      const auto [begin, end] = value.at("data_offsets").get<std::array<uint64_t, 2>>();
      entries_[name] = {.type = value.at("dtype"),
                        .shape = value.at("shape").get<std::vector<int64_t>>(),
                        .offset = kPrefixBytes + header.size() + begin,
                        .size = end - begin};
    }
  } catch (const nlohmann::json::exception& error) {
    return DataLoss("the header is damaged: {}", Printable(error.what()));
  }
  return absl::OkStatus();
}

std::string TensorFileReader::metadata(const std::string& key) const {
  return metadata_.contains(key) ? metadata_.at(key) : "";
}

int64_t TensorFileReader::SizeOf(const std::string& name) const {
  return Has(name) ? static_cast<int64_t>(entries_.at(name).size) : 0;
}

int64_t TensorFileReader::size() const {
  int64_t bytes = 0;
  for (const auto& [name, entry] : entries_) bytes += static_cast<int64_t>(entry.size);
  return bytes;
}

absl::StatusOr<const TensorFileReader::Entry*> TensorFileReader::Find(const std::string& name,
                                                                      DataType type) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.type != NameOf(type)) {
    return DataLoss("the file has no {} tensor '{}'", NameOf(type), name);
  }
  return &found->second;
}

absl::Status TensorFileReader::CheckShape(const std::string& name, int rows, int cols) const {
  KG_ASSIGN_OR_RETURN(const Entry* entry, Find(name, DataType::kF32));
  if (entry->shape == std::vector<int64_t>{rows, cols} &&
      entry->size == sizeof(float) * rows * cols)
    return absl::OkStatus();
  return DataLoss("the tensor '{}' is not {} x {}", name, rows, cols);
}

absl::Status TensorFileReader::Read(const std::string& name, int rows, int cols,
                                    Matrix& out) const {
  KG_RETURN_IF_ERROR(CheckShape(name, rows, cols));
  return ReadRows(name, 0, out.Resize(rows, cols).view());
}

absl::Status TensorFileReader::ReadRows(const std::string& name, int first, MatrixView out) const {
  const std::span values(out.data, static_cast<size_t>(out.rows) * out.cols);
  return Read(name, entries_.at(name), sizeof(float) * first * out.cols,
              std::as_writable_bytes(values));
}

absl::Status TensorFileReader::Verify() const {
  std::vector<std::byte> bytes;
  for (const auto& [name, entry] : entries_) {
    for (size_t block = 0; name != kChecksums && block < BlocksIn(entry.size); ++block) {
      bytes.resize(BlockSize(entry.size, block));
      KG_RETURN_IF_ERROR(ReadBlock(name, entry, block, bytes));
    }
  }
  return absl::OkStatus();
}

absl::Status TensorFileReader::Read(const std::string& name, const Entry& entry, uint64_t begin,
                                    std::span<std::byte> out) const {
  const uint64_t end = begin + out.size();
  const size_t first = begin / kBlockBytes;
  std::vector<absl::Status> results(BlocksIn(end) - first);
  pool_->ParallelFor(static_cast<int>(results.size()), [&](int i) {
    const uint64_t start = (first + i) * kBlockBytes;
    const size_t size = BlockSize(entry.size, first + i);
    const uint64_t from = std::max(start, begin);
    const std::span<std::byte> wanted =
        out.subspan(from - begin, std::min(start + size, end) - from);
    // A block that is wanted in part must still be checked whole.
    std::vector<std::byte> whole(wanted.size() < size ? size : 0);
    results[i] = ReadBlock(name, entry, first + i, whole.empty() ? wanted : whole);
    if (!whole.empty()) std::copy_n(&whole[from - start], wanted.size(), wanted.begin());
  });
  for (const absl::Status& result : results) KG_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status TensorFileReader::ReadBlock(const std::string& name, const Entry& entry, size_t block,
                                         std::span<std::byte> out) const {
  KG_RETURN_IF_ERROR(source_->ReadAt(entry.offset + block * kBlockBytes, out));
  if (Checksum(out) == checksums_[entry.first_checksum + block]) return absl::OkStatus();
  return DataLoss("the tensor '{}' is damaged: the checksum of block {} does not match", name,
                  block);
}

}  // namespace kgserve
