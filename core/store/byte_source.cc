#include "core/store/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/status.h"

namespace kgserve {
namespace {

class OpenFile : public ByteSource {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) { fstat(descriptor, &status_); }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() override { close(descriptor_); }

  int64_t size() const override { return status_.st_size; }

  absl::Status ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    while (!out.empty()) {
      const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
      if (count < 0) return absl::ErrnoToStatus(errno, "cannot read");
      if (count == 0) return DataLoss("the file is truncated");
      out = out.subspan(count);
      offset += count;
    }
    return absl::OkStatus();
  }

 private:
  const int descriptor_;
  struct stat status_ = {};
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open");
  return std::make_shared<OpenFile>(descriptor);
}

}  // namespace kgserve
