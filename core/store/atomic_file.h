#ifndef KGSERVE_CORE_STORE_ATOMIC_FILE_H_
#define KGSERVE_CORE_STORE_ATOMIC_FILE_H_

#include <cstddef>
#include <cstdio>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kgserve {

// Has `write` fill a file beside `path`, then syncs it and renames it. Whatever fails, and whenever
// the machine stops, `path` is either the old file or the whole new one. `write` returns false,
// with errno set, if it fails.
absl::Status WriteAtomically(const std::string& path, absl::FunctionRef<bool(FILE*)> write);
absl::Status WriteAtomically(const std::string& path, const std::string& text);

// False, with errno set, if it fails.
inline bool Put(std::span<const std::byte> bytes, FILE* file) {
  return bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
}

// The same for a copy of `from`, which is no more readable than the original.
absl::Status CopyAtomically(const std::string& from, const std::string& path);

// Makes the folder, unless it is there and empty. One with content is an error, and stays as it is.
absl::Status MakeEmptyFolder(const std::string& path);

// Whether WriteAtomically could start now. Leaves nothing behind.
absl::Status CheckWritable(const std::string& path);

// Removes what writers of `path` left beside it when they were killed. None may be at work.
void RemovePartialFiles(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_ATOMIC_FILE_H_
