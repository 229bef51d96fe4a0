#include "core/store/tensor_file.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/store/atomic_file.h"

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

template <typename Byte>
std::span<Byte> BlockOf(std::span<Byte> bytes, size_t block) {
  return bytes.subspan(block * kBlockBytes,
                       std::min(kBlockBytes, bytes.size() - block * kBlockBytes));
}

std::string DigestOf(std::span<const uint64_t> checksums) {
  return fmt::format("{:012x}", Checksum(checksums) >> 16);
}

}  // namespace

absl::StatusOr<std::string> WriteTensorFile(const std::string& path, const Metadata& metadata,
                                            std::vector<Tensor> tensors) {
  // The format allows no padding, so wide types go first to keep every tensor aligned.
  std::ranges::stable_sort(tensors, {}, &Tensor::type);
  std::vector<uint64_t> checksums(1);  // The header's comes first.
  for (const Tensor& tensor : tensors) {
    for (size_t block = 0; block < BlocksIn(tensor.bytes.size()); ++block) {
      checksums.push_back(Checksum(BlockOf(tensor.bytes, block)));
    }
  }
  tensors.insert(
      tensors.begin(),
      {kChecksums, DataType::kI64, {std::ssize(checksums)}, std::as_bytes(std::span(checksums))});

  nlohmann::json json = {{kMetadata, metadata}};
  uint64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    json[tensor.name] = {{"dtype", NameOf(tensor.type)},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string header = json.dump();
  header.resize(DivideRoundingUp(header.size(), 8) * 8, ' ');
  checksums[0] = Checksum(std::span(header));

  const uint64_t header_size = header.size();
  std::vector<std::span<const std::byte>> parts = {std::as_bytes(std::span(&header_size, 1)),
                                                   std::as_bytes(std::span(header))};
  for (const Tensor& tensor : tensors) parts.push_back(tensor.bytes);
  KG_RETURN_IF_ERROR(WriteAtomically(path, parts));
  return DigestOf(checksums);
}

absl::StatusOr<TensorFileReader> TensorFileReader::Open(const std::string& path, ThreadPool& pool) {
  FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot open");
  TensorFileReader reader(file, pool);
  KG_RETURN_IF_ERROR(reader.ReadHeader());
  return reader;
}

absl::Status TensorFileReader::ReadHeader() {
  uint64_t header_size = 0;
  KG_RETURN_IF_ERROR(ReadAt(0, std::as_writable_bytes(std::span(&header_size, 1))));
  if (header_size > kMaxHeaderBytes) return DataLoss("not a model file: it has no tensor header");
  std::string header(header_size, ' ');
  KG_RETURN_IF_ERROR(ReadAt(kPrefixBytes, std::as_writable_bytes(std::span(header))));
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
  struct stat status = {};
  if (fstat(fileno(file_.get()), &status) != 0) return absl::ErrnoToStatus(errno, "cannot read");
  if (const auto expected = static_cast<int64_t>(end); status.st_size != expected) {
    return DataLoss("the file is {}: it has {} bytes, but its header describes {}",
                    status.st_size < expected ? "truncated" : "too long",
                    WithCommas(status.st_size), WithCommas(expected));
  }

  checksums_.resize(blocks);
  KG_RETURN_IF_ERROR(ReadAt(sums->offset, std::as_writable_bytes(std::span(checksums_))));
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

absl::Status TensorFileReader::ReadAt(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count =
        pread(fileno(file_.get()), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read");
    if (count == 0) return DataLoss("the file is truncated");
    out = out.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<const TensorFileReader::Entry*> TensorFileReader::Find(const std::string& name,
                                                                      DataType type) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.type != NameOf(type)) {
    return DataLoss("the file has no {} tensor '{}'", NameOf(type), name);
  }
  return &found->second;
}

absl::Status TensorFileReader::Read(const std::string& name, int rows, int cols,
                                    Matrix& out) const {
  KG_ASSIGN_OR_RETURN(const Entry* entry, Find(name, DataType::kF32));
  if (entry->shape != std::vector<int64_t>{rows, cols} ||
      entry->size != sizeof(float) * rows * cols) {
    return DataLoss("the tensor '{}' is not {} x {}", name, rows, cols);
  }
  return Read(name, *entry, std::as_writable_bytes(out.Resize(rows, cols).values()));
}

absl::Status TensorFileReader::Read(const std::string& name, const Entry& entry,
                                    std::span<std::byte> out) const {
  if (out.size() != entry.size) return DataLoss("the tensor '{}' has the wrong size", name);
  std::vector<absl::Status> results(BlocksIn(out.size()));
  pool_->ParallelFor(static_cast<int>(results.size()), [&](int block) {
    const std::span<std::byte> bytes = BlockOf(out, block);
    results[block] = ReadAt(entry.offset + block * kBlockBytes, bytes);
    if (results[block].ok() && Checksum(bytes) != checksums_[entry.first_checksum + block]) {
      results[block] = DataLoss(
          "the tensor '{}' is damaged: the checksum of block {} does not match", name, block);
    }
  });
  for (const absl::Status& result : results) KG_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace kgserve
