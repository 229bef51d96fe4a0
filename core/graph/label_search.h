#ifndef KGSERVE_CORE_GRAPH_LABEL_SEARCH_H_
#define KGSERVE_CORE_GRAPH_LABEL_SEARCH_H_

#include <string_view>
#include <vector>

#include "core/graph/vocabulary.h"

namespace kgserve {

// Finds labels from what people type: part of a label or of its display name, in any case, or one
// that is slightly misspelt. Immutable.
class LabelSearch {
 public:
  struct Hit {
    int id;
    bool whole;  // Whether the text was all of the label or name.
  };

  LabelSearch(const Vocabulary& labels, const PackedLabels& names);

  // Those whose label or name begins with `prefix`. An id comes twice if both do.
  std::vector<Hit> WithPrefix(std::string_view prefix) const;

  // The nearest in spelling, at most `limit`, nearest first. Its time does not grow with the
  // labels.
  std::vector<int> Near(std::string_view text, size_t limit) const;

 private:
  int labels_;
  PackedLabels keys_;  // Case-folded: the labels, then the names.
  // Of the keys that are not empty. A misspelling spoils the start or the end, but seldom both.
  std::vector<int> by_start_;
  std::vector<int> by_end_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_LABEL_SEARCH_H_
