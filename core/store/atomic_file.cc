#include "core/store/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"

namespace kgserve {
namespace {

absl::Status Check(bool succeeded, const std::string& path) {
  return succeeded ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path);
}

// Runs `use` on a new file beside `path`, which is removed afterwards unless `use` renamed it.
template <typename Use>
absl::Status WithPartialFile(const std::string& path, const Use& use) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (path.empty() || (exists && !S_ISREG(old.st_mode))) {
    return InvalidArgument("cannot write '{}': it is not a regular file", path);
  }
  const std::string partial = fmt::format("{}.{:08x}.partial", path, std::random_device()());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(partial.c_str(), "wbxe"),
                                                   std::fclose);
  KG_RETURN_IF_ERROR(Check(file != nullptr, path));
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  // A model holds its graph, so replacing a private file must not make it readable.
  if (exists) KG_RETURN_IF_ERROR(Check(fchmod(fileno(file.get()), old.st_mode & 0777) == 0, path));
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

absl::Status PutInPlace(FILE* file, const std::string& partial, const std::string& path) {
  KG_RETURN_IF_ERROR(Check(std::fflush(file) == 0 && fsync(fileno(file)) == 0 &&
                               std::rename(partial.c_str(), path.c_str()) == 0,
                           path));
  SyncFolderOf(path);
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteAtomically(const std::string& path, absl::FunctionRef<bool(FILE*)> write) {
  return WithPartialFile(path, [&](FILE* file, const std::string& partial) {
    KG_RETURN_IF_ERROR(Check(write(file), path));
    return PutInPlace(file, partial, path);
  });
}

absl::Status WriteAtomically(const std::string& path, const std::string& text) {
  return WriteAtomically(path,
                         [&](FILE* file) { return Put(std::as_bytes(std::span(text)), file); });
}

absl::Status CopyAtomically(const std::string& from, const std::string& path) {
  return WithPartialFile(path, [&](FILE* file, const std::string& partial) {
    std::error_code error;
    std::filesystem::copy_file(from, partial, std::filesystem::copy_options::overwrite_existing,
                               error);
    if (error)
      return absl::ErrnoToStatus(error.value(), fmt::format("cannot copy {} to {}", from, path));
    return PutInPlace(file, partial, path);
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
