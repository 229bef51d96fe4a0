#ifndef KGSERVE_TRAINER_SKETCH_MAPS_H_
#define KGSERVE_TRAINER_SKETCH_MAPS_H_

#include <vector>

#include "core/base/matrix.h"
#include "core/base/thread_pool.h"
#include "core/store/index.h"

namespace kgserve {

// The linear maps whose sketches best preserve the scores of typical queries against typical
// entities. They come from the singular vectors of that matrix of scores, in order of importance,
// so the best maps of any width are the first rows of these.
//
// Queries do not lie among the entities. The entities' own principal components would spend values
// on directions that no query looks along.
class SketchMaps {
 public:
  // Samples of the features of each.
  SketchMaps(Matrix queries, Matrix entities, ThreadPool& pool);

  // Sets the maps and the center of `index`.
  void Install(int width, Index& index) const;

 private:
  Matrix entity_map_;
  Matrix query_map_;
  std::vector<float> center_;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SKETCH_MAPS_H_
