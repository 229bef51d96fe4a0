#ifndef KGSERVE_CORE_PREDICT_DIRECTORY_H_
#define KGSERVE_CORE_PREDICT_DIRECTORY_H_

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/lazy.h"
#include "core/graph/fact_index.h"
#include "core/graph/label_search.h"
#include "core/graph/roles.h"

namespace kgserve {

enum class Kind { kEntity, kRelation, kType };

struct LabelledTriple {
  std::string_view head;
  std::string_view relation;
  std::string_view tail;
};

// Gets from what users type to numbers, and from numbers to sets of entities. Its indexes are built
// on first use, so a server that never needs one does not pay for it. Thread-safe.
class Directory {
 public:
  // One call's lookups. Only its first few failures get suggestions, which take time.
  class Resolver {
   public:
    explicit Resolver(const Directory& directory) : directory_(directory) {}

    // NOT_FOUND names the label by its `role`, and suggests near spellings.
    absl::StatusOr<int> Find(Kind kind, std::string_view role, std::string_view label);
    // If it may be `partial`, an empty label gives kUnknown.
    absl::StatusOr<Triple> Find(const LabelledTriple& triple, bool partial = false);

   private:
    const Directory& directory_;
    int suggestions_left_ = 32;
  };

  // The arguments must outlive the directory.
  Directory(const Labels& labels, const FactIndex& known);

  std::string_view Label(Kind kind, int id) const { return LabelsOf(kind)[id]; }
  // Empty if there is none.
  std::string_view Name(Kind kind, int id) const { return NamesOf(kind).OrEmpty(id); }
  std::span<const Typing> TypesOf(int entity) const;
  // The known facts of an entity or a relation, or the entities of a type.
  int64_t Size(Kind kind, int id) const;

  // Those whose label or name begins with `prefix`, in any case: whole matches, then the largest.
  std::vector<int> Lookup(Kind kind, std::string_view prefix, size_t limit) const;

  // In increasing order.
  std::span<const int> Members(int type) const { return (*members_)[type]; }
  const Roles& roles() const { return *roles_; }

  // Builds the indexes that `earlier` has needed.
  void Follow(const Directory& earlier) const;

 private:
  const Vocabulary& LabelsOf(Kind kind) const;
  const PackedLabels& NamesOf(Kind kind) const;
  Lazy<LabelSearch> SearchOf(Kind kind) const;

  const Labels& labels_;
  const FactIndex& known_;
  const PackedLabels no_names_;
  const std::array<Lazy<LabelSearch>, 3> searches_;
  const Lazy<std::vector<std::vector<int>>> members_;
  const Lazy<Roles> roles_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_DIRECTORY_H_
