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

void SetTriple(const Triple& triple, const Predictor& predictor, v1::Triple& labels,
               v1::Triple& names, std::string_view newcomer) {
  const auto set = [&](Kind kind, int id, std::string* label, std::string* name) {
    *label = id == kUnknown ? newcomer : predictor.directory().Label(kind, id);
    *name = predictor.directory().Name(kind, id);
  };
  set(Kind::kEntity, triple.head, labels.mutable_head(), names.mutable_head());
  set(Kind::kRelation, triple.relation, labels.mutable_relation(), names.mutable_relation());
  set(Kind::kEntity, triple.tail, labels.mutable_tail(), names.mutable_tail());
}

void AddReasons(std::span<const Reason> reasons, const Predictor& predictor,
                google::protobuf::RepeatedPtrField<v1::Reason>& messages,
                std::string_view newcomer) {
  for (const auto& [facts, path, rule] : reasons) {
    v1::Reason& message = *messages.Add();
    for (size_t i = 0; i < facts.size(); ++i) {
      v1::Reason::Step& step = *message.add_steps();
      SetTriple(facts[i], predictor, *step.mutable_fact(), *step.mutable_names(), newcomer);
      step.set_reversed(Along(path.ways[i], kUnknown).side == Side::kHead);
    }
    message.set_confidence(rule.Confidence());
    message.set_support(rule.support);
    message.set_tested(rule.tested);
  }
}

}  // namespace kgserve
