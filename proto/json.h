// The API's messages as JSON: one a line, with the proto's field names, and with the fields that
// are false or zero.

#ifndef KGSERVE_PROTO_JSON_H_
#define KGSERVE_PROTO_JSON_H_

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kgserve {

// `bytes` is a serialised message of that type.
std::string AsJson(const google::protobuf::Descriptor& type, const std::string& bytes);
inline std::string AsJson(const google::protobuf::Message& message) {
  return AsJson(*message.GetDescriptor(), message.SerializeAsString());
}

// As {"error": {"code": ..., "message": ...}}.
std::string AsJson(const absl::Status& status);

// Returns the message serialised. An unknown field is an error.
absl::StatusOr<std::string> FromJson(const google::protobuf::Descriptor& type,
                                     std::string_view json);

}  // namespace kgserve

#endif  // KGSERVE_PROTO_JSON_H_
