#include "server/messages.h"

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

absl::Status CheckLimit(std::string_view what, int64_t value, int64_t limit) {
  if (value <= limit) return absl::OkStatus();
  return InvalidArgument("{} is {}, and the limit is {}", what, WithCommas(value),
                         WithCommas(limit));
}

absl::StatusOr<int> CountOf(std::string_view what, int value, int usual, int limit) {
  if (value < 0) return InvalidArgument("{} must be positive, not {}", what, value);
  KG_RETURN_IF_ERROR(CheckLimit(what, value, limit));
  return value == 0 ? usual : value;
}

absl::StatusOr<Search> SearchOf(v1::Search search) {
  if (!v1::Search_IsValid(search))
    return InvalidArgument("there is no search mode {}", static_cast<int>(search));
  return std::array{Search::kAuto, Search::kExact, Search::kApproximate}[search];
}

void AddLinks(std::span<const Link> links, const Predictor& predictor,
              google::protobuf::RepeatedPtrField<v1::Link>& messages) {
  for (const auto [relation, reversed] : links) {
    v1::Link& message = *messages.Add();
    message.set_relation(std::string(predictor.directory().Label(Kind::kRelation, relation)));
    message.set_reversed(reversed);
  }
}

}  // namespace kgserve
