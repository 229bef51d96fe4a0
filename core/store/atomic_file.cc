#include "core/store/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace kgserve {
namespace {

absl::Status Check(bool succeeded, const std::string& path) {
  return succeeded ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path);
}

// A model holds its graph, so the same people must be able to read what replaces it, and no others.
bool InheritAccess(const Destination& destination, int file) {
  struct stat old = {};
  if (stat(destination.like.c_str(), &old) != 0 && stat(destination.path.c_str(), &old) != 0)
    return true;
  struct stat own = {};
  const bool same_group =
      (fstat(file, &own) == 0 && own.st_gid == old.st_gid) || fchown(file, -1, old.st_gid) == 0;
  // Another group gets what everybody had.
  const mode_t mode = same_group ? old.st_mode : (old.st_mode & 0707) | (old.st_mode & 07) << 3;
  if (fchmod(file, mode & 0777) != 0) return false;
  std::ignore = fchown(file, old.st_uid, -1);  // Only root can give a file away.
  return true;
}

// Runs `use` on a new file beside the destination, which is removed afterwards unless `use` renamed
// it.
template <typename Use>
absl::Status WithPartialFile(const Destination& destination, const Use& use) {
  const std::string& path = destination.path;
  struct stat old = {};
  if (path.empty() || (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode))) {
    return InvalidArgument("cannot write '{}': it is not a regular file", path);
  }
  const std::string partial = fmt::format("{}.{:08x}.partial", path, std::random_device()());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(partial.c_str(), "wbxe"),
                                                   std::fclose);
  KG_RETURN_IF_ERROR(Check(file != nullptr, path));
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  KG_RETURN_IF_ERROR(Check(InheritAccess(destination, fileno(file.get())), path));
  return use(file.get(), partial);
}

// Makes a rename durable. Some file systems cannot, and the file is in place either way.
void SyncFolderOf(const std::string& path) {
  const int folder =
      open(std::filesystem::absolute(path).parent_path().c_str(), O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace

absl::Status WriteAtomically(const Destination& destination, absl::FunctionRef<bool(FILE*)> write) {
  return WithPartialFile(destination, [&](FILE* file, const std::string& partial) {
    const std::string& path = destination.path;
    KG_RETURN_IF_ERROR(Check(write(file) && std::fflush(file) == 0 && fsync(fileno(file)) == 0 &&
                                 std::rename(partial.c_str(), path.c_str()) == 0,
                             path));
    SyncFolderOf(path);
    return absl::OkStatus();
  });
}

absl::Status WriteAtomically(const std::string& path, const std::string& text) {
  return WriteAtomically(path,
                         [&](FILE* file) { return Put(std::as_bytes(std::span(text)), file); });
}

absl::Status CopyAtomically(const std::string& from, const std::string& path) {
  const int source = open(from.c_str(), O_RDONLY | O_CLOEXEC);
  if (source < 0) return absl::ErrnoToStatus(errno, "cannot read " + from);
  const absl::Cleanup release = [&] { close(source); };
  return WriteAtomically({path, from}, [&](FILE* file) {
    for (std::vector<std::byte> block(1 << 20);;) {
      const ssize_t count = read(source, block.data(), block.size());
      if (count <= 0) return count == 0;
      if (!Put(std::span(block).first(count), file)) return false;
    }
  });
}

absl::Status CheckWritable(const std::string& path) {
  return WithPartialFile(path, [](FILE*, const std::string&) { return absl::OkStatus(); });
}

absl::Status MakeEmptyFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && std::filesystem::is_empty(path, error)) return absl::OkStatus();
  if (error) return absl::ErrnoToStatus(error.value(), "cannot make the folder " + path);
  return InvalidArgument("{} has files in it, which could be overwritten; name a new folder", path);
}

void RemovePartialFiles(const std::string& path) {
  namespace fs = std::filesystem;
  const fs::path target = fs::absolute(path);
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(target.parent_path(), ignored)) {
    if (file.extension() == ".partial" && file.stem().stem() == target.filename())
      fs::remove(file, ignored);
  }
}

}  // namespace kgserve
