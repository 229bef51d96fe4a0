// Display names and entity types, as they are gathered from users' files.

#ifndef KGSERVE_CORE_GRAPH_DESCRIPTIONS_H_
#define KGSERVE_CORE_GRAPH_DESCRIPTIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "core/graph/vocabulary.h"

namespace kgserve {

// Gathers a name for each of some labels.
class NameGatherer {
 public:
  // An empty name changes nothing. Two different ones are an error: two things have one label.
  absl::Status Add(const Vocabulary& labels, int id, std::string_view name);
  // Fills the gaps in `names`, which is empty or has one for each label.
  void MergeInto(const Vocabulary& labels, PackedLabels& names) const;

 private:
  std::vector<std::string> names_;
};

class TypeGatherer {
 public:
  // An entity may have several. An empty one changes nothing.
  void Add(int entity, std::string_view type);
  void MergeInto(Labels& labels) const;

 private:
  Vocabulary types_;
  absl::flat_hash_set<std::pair<int, int>> members_;
};

// Each has a label and its name or type on a line. Labels that the graph lacks are passed over.
struct DescriptionFiles {
  std::string entity_names = {};
  std::string relation_names = {};
  std::string entity_types = {};
};

absl::Status ReadDescriptions(const DescriptionFiles& files, const std::string& encoding,
                              Labels& labels);

// Carries over each kind of description that `labels` has none of.
void InheritDescriptions(const Labels& old, Labels& labels);

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_DESCRIPTIONS_H_
