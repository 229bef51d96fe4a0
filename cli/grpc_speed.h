#ifndef KGSERVE_CLI_GRPC_SPEED_H_
#define KGSERVE_CLI_GRPC_SPEED_H_

#include "absl/synchronization/mutex.h"

namespace kgserve {

// Debian builds Abseil with its debugging checks, so each lock that gRPC takes updates a global
// graph of locks. This is for a program to turn off, and not for a library.
inline void SpeedUpGrpc() { absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore); }

}  // namespace kgserve

#endif  // KGSERVE_CLI_GRPC_SPEED_H_
