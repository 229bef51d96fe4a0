#include "core/base/program.h"

#include <cerrno>
#include <cstdio>
#include <new>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

namespace {

constexpr const char* kFinal = "kgserve/final";

}  // namespace

absl::Status Final(absl::Status status) {
  status.SetPayload(kFinal, {});
  return status;
}

absl::Status Contain(absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const Abandoned& abandoned) {
    return abandoned.status;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

int RunProgram(std::string_view name, absl::FunctionRef<absl::Status()> work) {
  absl::Status status = Contain(work);
  if (std::fflush(stdout) != 0)
    status.Update(absl::ErrnoToStatus(errno, "cannot write the output"));
  if (status.ok()) return 0;
  fmt::print(stderr, "{}: {}\n", name, Printable(MessageOf(status)));
  return status.GetPayload(kFinal) ? 3 : 1;
}

}  // namespace kgserve
