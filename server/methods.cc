#include "server/methods.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "core/base/status.h"
#include "server/handlers.h"
#include "server/messages.h"

namespace kgserve {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

// A later release's client may add a few to each item of a batch.
constexpr int kMaxUnknownFields = 10 * kMaxBatchItems;

// Counts the items of each repeated field, over the whole message, and the unknown fields under
// null. What is malformed is left for the parser to find.
void CountItems(pb::io::CodedInputStream& input, const pb::Descriptor& type,
                absl::flat_hash_map<const pb::FieldDescriptor*, int64_t>& counts) {
  for (uint32_t tag = input.ReadTag(); tag != 0; tag = input.ReadTag()) {
    const Wire::WireType wire = Wire::GetTagWireType(tag);
    const pb::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field != nullptr &&
        wire != Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field->type())))
      field = nullptr;
    if (field == nullptr || field->is_repeated()) ++counts[field];
    // Proto3 has no groups, and one could hide any number of fields.
    if (wire == Wire::WIRETYPE_START_GROUP || wire == Wire::WIRETYPE_END_GROUP) {
      counts[nullptr] += kMaxUnknownFields;
      return;
    }
    if (field != nullptr && field->message_type() != nullptr) {
      const auto outer = input.ReadLengthAndPushLimit();
      CountItems(input, *field->message_type(), counts);
      input.PopLimit(outer);
    } else if (!Wire::SkipField(&input, tag)) {
      return;
    }
  }
}

template <typename Request, typename Response>
Method Describe(std::string_view name, Method::Trait trait = Method::Trait::kNone) {
  return {.name = name,
          .request = Request::default_instance(),
          .response = Response::default_instance(),
          .trait = trait,
          .weigh =
              [](const ModelSet& models, const pb::Message& request) {
                return Weigh(models, static_cast<const Request&>(request));
              },
          .begin =
              [](std::shared_ptr<const ModelSet> models, const pb::Message& request,
                 pb::Message& response) {
                return Begin(std::move(models), static_cast<const Request&>(request),
                             static_cast<Response&>(response));
              }};
}

}  // namespace

absl::Status Method::Parse(std::string_view bytes, Message& message) const {
  KG_RETURN_IF_ERROR(
      CheckLimit("the request's size in bytes", std::ssize(bytes), kMaxRequestBytes));
  const int size = static_cast<int>(bytes.size());
  if (size > kMaxBatchItems) {
    pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()), size);
    absl::flat_hash_map<const pb::FieldDescriptor*, int64_t> counts;
    CountItems(input, *request.GetDescriptor(), counts);
    KG_RETURN_IF_ERROR(
        CheckLimit("the number of unknown fields", counts[nullptr], kMaxUnknownFields));
    counts.erase(nullptr);
    for (const auto& [field, count] : counts) {
      KG_RETURN_IF_ERROR(
          CheckLimit("the number of " + field->name(), count,
                     field->name() == "candidates"
                         ? kMaxCandidates
                         : (field->name() == "facts" ? kMaxBatchAnswers : kMaxBatchItems)));
    }
  }
  if (message.ParseFromArray(bytes.data(), size)) return absl::OkStatus();
  return InvalidArgument("this is not a {}, or its text is not UTF-8", request.GetTypeName());
}

std::span<const Method> Methods() {
  using enum Method::Trait;
  static const std::array methods = {
      Describe<v1::PredictRequest, v1::PredictResponse>("Predict", kShared),
      Describe<v1::BatchPredictRequest, v1::BatchPredictResponse>("BatchPredict"),
      Describe<v1::ScoreRequest, v1::ScoreResponse>("Score"),
      Describe<v1::DiscoverRequest, v1::DiscoverResponse>("Discover", kStreams),
      Describe<v1::ExplainRequest, v1::ExplainResponse>("Explain"),
      Describe<v1::SimilarRequest, v1::SimilarResponse>("Similar"),
      Describe<v1::GetEmbeddingsRequest, v1::GetEmbeddingsResponse>("GetEmbeddings"),
      Describe<v1::LookupRequest, v1::LookupResponse>("Lookup"),
      Describe<v1::ListModelsRequest, v1::ListModelsResponse>("ListModels", kEarly),
      Describe<wire::ListPartsRequest, wire::ListPartsResponse>("ListParts", kOfShard),
      Describe<wire::ReadFileRequest, wire::ReadFileResponse>("ReadFile", kOfShard),
      Describe<wire::AskRequest, wire::AskResponse>("Ask", kOfShard)};
  return methods;
}

const Method* FindMethod(std::string_view name) {
  const auto found = std::ranges::find(Methods(), name, &Method::name);
  return found == Methods().end() ? nullptr : &*found;
}

}  // namespace kgserve
