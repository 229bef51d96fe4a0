#ifndef KGSERVE_CORE_STORE_BYTE_SOURCE_H_
#define KGSERVE_CORE_STORE_BYTE_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace kgserve {

// A file, here or on another machine. Thread-safe.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  virtual int64_t size() const = 0;
  // DATA_LOSS if the file ends too soon.
  virtual absl::Status ReadAt(uint64_t offset, std::span<std::byte> out) const = 0;
};

// It goes on reading the same file if another takes its name.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_BYTE_SOURCE_H_
