#include "proto/json.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "kgserve/v1/link_prediction.pb.h"

namespace kgserve {
namespace {

namespace pb = google::protobuf;

constexpr const char* kTypePrefix = "type.googleapis.com";

pb::util::TypeResolver* Types() {
  static pb::util::TypeResolver* const types =
      pb::util::NewTypeResolverForDescriptorPool(kTypePrefix, pb::DescriptorPool::generated_pool());
  return types;
}

std::string UrlOf(const pb::Descriptor& type) { return kTypePrefix + ("/" + type.full_name()); }

// Protobuf would drop it, and the results of a batch would no longer be in their requests' places.
bool HasNullItem(std::string_view json) {
  using Event = nlohmann::json::parse_event_t;
  std::vector<bool> is_list;  // By depth.
  bool found = false;
  const auto watch = [&](int depth, Event event, const nlohmann::json& value) {
    if (event == Event::array_start || event == Event::object_start) {
      is_list.resize(depth);
      is_list.push_back(event == Event::array_start);
    }
    found |= event == Event::value && value.is_null() && depth > 0 && is_list[depth - 1];
    return true;
  };
  return json.find("null") != std::string_view::npos &&
         !nlohmann::json::parse(json, watch, false).is_discarded() && found;
}

}  // namespace

std::string AsJson(const pb::Descriptor& type, const std::string& bytes) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = pb::util::BinaryToJsonString(Types(), UrlOf(type), bytes, &json, options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return json += '\n';
}

std::string AsJson(const absl::Status& status) {
  v1::BatchPredictResponse::Result result;
  result.mutable_error()->set_code(status.raw_code());
  result.mutable_error()->set_message(std::string{status.message()});
  return AsJson(result);
}

absl::StatusOr<std::string> FromJson(const pb::Descriptor& type, std::string_view json) {
  std::string bytes;
  const auto status =
      pb::util::JsonToBinaryString(Types(), UrlOf(type), {json.data(), json.size()}, &bytes);
  if (!status.ok()) return absl::InvalidArgumentError(std::string{status.message()});
  if (HasNullItem(json)) return absl::InvalidArgumentError("a list has a null");
  return bytes;
}

}  // namespace kgserve
