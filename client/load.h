// A load generator, for sizing a deployment.

#ifndef KGSERVE_CLIENT_LOAD_H_
#define KGSERVE_CLIENT_LOAD_H_

#include <cstdint>
#include <span>

#include "client/client.h"

namespace kgserve {

struct LoadPlan {
  double seconds = 10;
  // Calls a second, whether or not earlier ones have ended. If 0, each call starts when one ends.
  double rate = 0;
  int in_flight = 16;  // At a fixed rate, a call that would exceed this is dropped.
};

struct LoadReport {
  int64_t answered = 0;
  int64_t exact = 0;
  int64_t failed = 0;
  int64_t dropped = 0;
  absl::Status first_failure = {};
  double seconds = 0;
  // Of answered calls, in seconds and to within 1%. At a fixed rate they count from when a call was
  // due, so a server that stalls cannot hide it by holding up the calls behind.
  double p50 = 0;
  double p99 = 0;
};

// Sends `requests` in turn and over again, in bounded memory.
LoadReport GenerateLoad(const Client& client, std::span<const v1::PredictRequest> requests,
                        const LoadPlan& plan);

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_LOAD_H_
