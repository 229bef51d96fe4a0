#ifndef KGSERVE_CORE_STORE_INDEX_TENSORS_H_
#define KGSERVE_CORE_STORE_INDEX_TENSORS_H_

#include <vector>

#include "core/store/model_file.h"
#include "core/store/tensor_file.h"

namespace kgserve {

// The tensors borrow from `index`.
void AddIndex(const Index& index, Metadata& metadata, std::vector<Tensor>& tensors);

// Sets the index of a file whose model is known, if it has one.
absl::Status ReadIndex(const TensorFileReader& reader, int entities, int relations,
                       ModelFile& file);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_INDEX_TENSORS_H_
