// Starting from an earlier model, whose graph may have had other entities and relations.

#ifndef KGSERVE_TRAINER_INHERIT_H_
#define KGSERVE_TRAINER_INHERIT_H_

#include <vector>

#include "core/store/model_file.h"
#include "trainer/settings.h"
#include "trainer/trainer.h"

namespace kgserve {

// Whether two specs have the same formula and shape, so that one model can continue the other.
bool SameFormula(const ModelSpec& a, const ModelSpec& b);

// What a run with `choices` keeps of the settings of `old`: its shape and all that was chosen for
// it if the model stays the same, and otherwise only its dim.
absl::StatusOr<Choices> InheritedChoices(const ModelFile& old, const Choices& choices);

// Copies what `old` knows of `labels` into `weights`, which are for `spec` and of the same dim.
//
// With the same formula that is everything, and the result says which rows were copied. Otherwise
// it is the entities' vectors, and the relations' steps if both models have them. Those are only a
// starting point, so the result is empty.
Inheritance Inherit(const ModelFile& old, const Labels& labels, const ModelSpec& spec,
                    Weights& weights);

// The facts that `old` was trained on, numbered by `labels`, less those whose labels are gone.
std::vector<Triple> TrainedFacts(const ModelFile& old, const Labels& labels);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_INHERIT_H_
