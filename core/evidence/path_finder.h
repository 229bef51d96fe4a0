#ifndef KGSERVE_CORE_EVIDENCE_PATH_FINDER_H_
#define KGSERVE_CORE_EVIDENCE_PATH_FINDER_H_

#include <cstdint>
#include <vector>

#include "core/graph/fact_index.h"
#include "core/graph/path.h"

namespace kgserve {

// Lists the paths between two entities, by growing a tree from each end and joining the two. Every
// path of one fact is found; of longer ones, a sample where there are very many. One thread uses it
// at a time.
class PathFinder {
 public:
  PathFinder(const FactIndex& facts, int longest) : facts_(facts), longest_(longest) {}

  // Distinct and in order. Adds to `work`, in a Walker's units.
  std::vector<Path> Between(int from, int to, int64_t& work);

 private:
  struct Node {
    int entity;
    int way;
    int parent;
    int depth;
  };

  void Grow(int root, int avoided, int depth, std::vector<Node>& tree) const;
  void Join(int front, int back, std::vector<Path>& paths) const;

  const FactIndex& facts_;
  const int longest_;
  std::vector<Node> front_;
  std::vector<Node> back_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_PATH_FINDER_H_
