#ifndef KGSERVE_CORE_STORE_ATOMIC_FILE_H_
#define KGSERVE_CORE_STORE_ATOMIC_FILE_H_

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kgserve {

// Where to write, and whose owner and mode to take: unless told, those of the file replaced.
struct Destination {
  Destination(const std::string& path) : Destination(path, path) {}  // NOLINT: a path is one.
  Destination(std::string path, std::string like) : path(std::move(path)), like(std::move(like)) {}

  std::string path;
  std::string like;
};

// Has `write` fill a file beside the path, then syncs it and renames it. Whatever fails, and
// whenever the machine stops, the path is either the old file or the whole new one. `write` returns
// false, with errno set, if it fails.
absl::Status WriteAtomically(const Destination& destination, absl::FunctionRef<bool(FILE*)> write);
absl::Status WriteAtomically(const std::string& path, const std::string& text);

// False, with errno set, if it fails.
inline bool Put(std::span<const std::byte> bytes, FILE* file) {
  return bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
}

// The same for a copy of `from`, with its owner and mode.
absl::Status CopyAtomically(const std::string& from, const std::string& path);

// Makes the folder, unless it is there and empty. One with content is an error, and stays as it is.
absl::Status MakeEmptyFolder(const std::string& path);

// Whether WriteAtomically could start now. Leaves nothing behind.
absl::Status CheckWritable(const std::string& path);

// Removes what writers of `path` left beside it when they were killed. None may be at work.
void RemovePartialFiles(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_ATOMIC_FILE_H_
