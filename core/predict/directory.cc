#include "core/predict/directory.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {
namespace {

// With more labels, the first misspelling would wait for seconds while they are sorted.
constexpr int kMostToSuggestFrom = 2'000'000;

std::vector<std::vector<int>> MembersByType(const Labels& labels) {
  std::vector<std::vector<int>> members(labels.types.size());
  for (const auto [entity, type] : labels.typings) members[type].push_back(entity);
  return members;
}

}  // namespace

absl::StatusOr<int> Directory::Resolver::Find(Kind kind, std::string_view role,
                                              std::string_view label) {
  if (label.empty()) return InvalidArgument("the {} is empty", role);
  const Vocabulary& labels = directory_.LabelsOf(kind);
  if (const int id = labels.Find(label); id != kUnknown) return id;
  if (labels.size() == 0)
    return NotFound("unknown {} {}: the model has no types", role, Quoted(label));

  std::string hint;
  if (--suggestions_left_ >= 0 && labels.size() <= kMostToSuggestFrom) {
    for (const int id : directory_.searches_[static_cast<int>(kind)]->Near(label, 3)) {
      hint += (hint.empty() ? "; did you mean " : " or ") + Quoted(labels[id]);
      if (const std::string_view name = directory_.Name(kind, id); !name.empty())
        hint += fmt::format(" ({})", Quoted(name));
    }
  }
  return NotFound("unknown {} {}{}{}", role, Quoted(label), hint, hint.empty() ? "" : "?");
}

absl::StatusOr<Triple> Directory::Resolver::Find(const LabelledTriple& triple, bool partial) {
  const auto find = [&](Kind kind, std::string_view role, std::string_view label) {
    return partial && label.empty() ? kUnknown : Find(kind, role, label);
  };
  Triple ids = {};
  KG_ASSIGN_OR_RETURN(ids.head, find(Kind::kEntity, "head", triple.head));
  KG_ASSIGN_OR_RETURN(ids.relation, find(Kind::kRelation, "relation", triple.relation));
  KG_ASSIGN_OR_RETURN(ids.tail, find(Kind::kEntity, "tail", triple.tail));
  return ids;
}

Directory::Directory(const Labels& labels, const FactIndex& known)
    : labels_(labels),
      known_(known),
      searches_{SearchOf(Kind::kEntity), SearchOf(Kind::kRelation), SearchOf(Kind::kType)},
      members_([&labels] { return MembersByType(labels); }),
      roles_([&known] { return Roles(known); }) {}

void Directory::Follow(const Directory& earlier) const {
  for (size_t kind = 0; kind < searches_.size(); ++kind)
    searches_[kind].Follow(earlier.searches_[kind]);
  members_.Follow(earlier.members_);
  roles_.Follow(earlier.roles_);
}

const Vocabulary& Directory::LabelsOf(Kind kind) const {
  return *std::array{&labels_.entities, &labels_.relations, &labels_.types}[static_cast<int>(kind)];
}

const PackedLabels& Directory::NamesOf(Kind kind) const {
  return *std::array{&labels_.entity_names, &labels_.relation_names,
                     &no_names_}[static_cast<int>(kind)];
}

Lazy<LabelSearch> Directory::SearchOf(Kind kind) const {
  return Lazy<LabelSearch>([this, kind] { return LabelSearch(LabelsOf(kind), NamesOf(kind)); });
}

std::span<const Typing> Directory::TypesOf(int entity) const {
  return {std::ranges::lower_bound(labels_.typings, entity, {}, &Typing::entity),
          std::ranges::upper_bound(labels_.typings, entity, {}, &Typing::entity)};
}

int64_t Directory::Size(Kind kind, int id) const {
  if (kind == Kind::kType) return std::ssize(Members(id));
  return kind == Kind::kEntity ? known_.Degree(id) : known_.SizeOf(id);
}

std::vector<int> Directory::Lookup(Kind kind, std::string_view prefix, size_t limit) const {
  std::vector<std::tuple<bool, int64_t, int>> hits;
  for (const auto [id, whole] : searches_[static_cast<int>(kind)]->WithPrefix(prefix))
    hits.emplace_back(!whole, -Size(kind, id), id);
  const auto last = hits.begin() + static_cast<ptrdiff_t>(std::min(2 * limit, hits.size()));
  std::partial_sort(hits.begin(), last, hits.end());
  std::vector<int> ids;
  for (const auto& [partial, size, id] : std::span(hits.begin(), last)) {
    if (ids.size() < limit && std::ranges::find(ids, id) == ids.end()) ids.push_back(id);
  }
  return ids;
}

}  // namespace kgserve
