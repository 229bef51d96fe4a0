// How kgctl prints responses.

#ifndef KGSERVE_CLIENT_OUTPUT_H_
#define KGSERVE_CLIENT_OUTPUT_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/load.h"
#include "kgserve/v1/link_prediction.pb.h"

namespace kgserve {

// One line, with the proto's field names, and with fields that are false or zero.
absl::StatusOr<std::string> AsJson(const google::protobuf::Message& message);

std::string AsJson(const LoadReport& report);

std::string AsText(const LoadReport& report);
std::string AsText(const v1::PredictResponse& response);
std::string AsText(const v1::ScoreResponse& response);
std::string AsText(const v1::ListModelsResponse& response);

}  // namespace kgserve

#endif  // KGSERVE_CLIENT_OUTPUT_H_
