// Approximate entailments between relations: premise(x, y), or premise(y, x), ⇒ conclusion(x, y).

#ifndef KGSERVE_CORE_EVIDENCE_ENTAILMENTS_H_
#define KGSERVE_CORE_EVIDENCE_ENTAILMENTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/fact_index.h"
#include "core/graph/vocabulary.h"

namespace kgserve {

struct Entailment {
  int premise;
  bool inverse;  // Whether the premise is read from tail to head.
  int conclusion;
  double confidence;

  bool operator==(const Entailment&) const = default;
};

// The defaults are those of Ding et al. (2018), and of the AMIE+ miner that they used.
struct MiningLimits {
  double min_confidence = 0.8;
  double min_coverage = 0.01;  // The share of the conclusion's facts that the premise explains.
  int64_t min_facts = 100;     // Of the conclusion.
};

// Most confident first. The confidence is AMIE's PCA confidence: a premise pair counts against the
// rule only if the graph gives the conclusion some other answer for it. That is asked of the
// conclusion's more functional side: its heads, unless it has more distinct tails.
std::vector<Entailment> MineEntailments(const FactIndex& facts, const MiningLimits& limits,
                                        ThreadPool& pool);

// "premise,conclusion<TAB>confidence", with a "-" before an inverse premise.
std::string FormatEntailment(const Entailment& entailment, const Vocabulary& relations);

// Reads such lines. A relation that `relations` lacks is an error, with the file and line.
absl::StatusOr<std::vector<Entailment>> ReadEntailments(const std::string& path,
                                                        const Vocabulary& relations);

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_ENTAILMENTS_H_
