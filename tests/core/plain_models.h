#ifndef KGSERVE_TESTS_CORE_PLAIN_MODELS_H_
#define KGSERVE_TESTS_CORE_PLAIN_MODELS_H_

#include "core/graph/triple.h"
#include "core/store/model_file.h"

namespace kgserve {

// The score of `answer` by the model's published formula, in double precision, sharing no code with
// the model. Throws for a model that has no formula here.
double PlainScore(const ModelFile& file, const Question& question, int answer);

}  // namespace kgserve

#endif  // KGSERVE_TESTS_CORE_PLAIN_MODELS_H_
