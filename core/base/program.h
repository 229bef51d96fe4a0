#ifndef KGSERVE_CORE_BASE_PROGRAM_H_
#define KGSERVE_CORE_BASE_PROGRAM_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kgserve {

// Thrown when a table on another machine fails in the middle of an answer. Nothing between there
// and the call's Contain could make use of a part of one.
struct Abandoned {
  absl::Status status;
};

// Runs `work`, and turns what it or a library throws into a status.
absl::Status Contain(absl::FunctionRef<absl::Status()> work);

// Runs a program's work and returns its exit code. Any failure, including one to write standard
// output, becomes a line on standard error and the code 1.
int RunProgram(std::string_view name, absl::FunctionRef<absl::Status()> work);

// Marks a failure that another try would only repeat. RunProgram then returns 3, and not 1.
absl::Status Final(absl::Status status);

}  // namespace kgserve

#endif  // KGSERVE_CORE_BASE_PROGRAM_H_
