#ifndef KGSERVE_CORE_STORE_EVIDENCE_TENSORS_H_
#define KGSERVE_CORE_STORE_EVIDENCE_TENSORS_H_

#include <vector>

#include "core/store/evidence.h"
#include "core/store/tensor_file.h"

namespace kgserve {

// The tensors borrow from `evidence`.
void AddEvidence(const Evidence& evidence, std::vector<Tensor>& tensors);

absl::StatusOr<Evidence> ReadEvidence(const TensorFileReader& reader, int relations);

}  // namespace kgserve

#endif  // KGSERVE_CORE_STORE_EVIDENCE_TENSORS_H_
