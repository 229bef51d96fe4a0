// The files in which other programs say which row belongs to which label. Labels are taken as they
// stand, quotes and spaces included.

#ifndef KGSERVE_TRAINER_LABEL_LISTS_H_
#define KGSERVE_TRAINER_LABEL_LISTS_H_

#include <string>

#include "absl/status/statusor.h"
#include "core/graph/vocabulary.h"

namespace kgserve {

// A label a line, in order.
absl::StatusOr<Vocabulary> ReadLabelList(const std::string& path);

// A row's number and its label on each line, either first, with any one delimiter between.
absl::StatusOr<Vocabulary> ReadIdMap(const std::string& path);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LABEL_LISTS_H_
