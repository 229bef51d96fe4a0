#ifndef KGSERVE_CORE_EVIDENCE_FEATURES_H_
#define KGSERVE_CORE_EVIDENCE_FEATURES_H_

#include "core/store/evidence.h"

namespace kgserve::feature {

// What the ranker sees of a candidate. Counts and confidences are in logs. Fitted weights are
// stored in model files, so a feature may never change its meaning.
enum Index {
  kOne,

  // The embedding, beside the question's best answers.
  kLogShare,
  kRank,
  kGapToBest,
  kScore,
  kReverseScore,  // Of the anchor, as an answer to the question asked the other way.
  kReverseGap,

  // The rules that lead to it.
  kBestRule,
  kSecondRule,
  kThirdRule,
  kBestRulePlain,
  kAnyRule,  // Their noisy-or.
  kAnyRuleGap,
  kRules,
  kPaths,
  kWalk,  // Each rule's confidence, shared among its paths.
  kShortness,

  // Rules with a constant: entities that share a fact's other end with the anchor have this answer.
  kBestPeers,
  kAnyPeers,
  kMeanPeers,

  // The same from the other end: it shares a fact's other end with the question's known answers.
  kBestTrait,
  kAnyTrait,

  // Nearness.
  kLinked,
  kLinkedBack,
  kSelf,
  kCommonNeighbours,
  kRareNeighbours,  // The same, with each counting for less the more facts it has.
  kThreeSteps,
  kSpread,  // How much of a short random walk arrives.
  kSpreadGap,

  // Sizes.
  kDegree,
  kTimesAnswered,
  kNeverAnswered,
  kTimesAsked,
  kAnchorDegree,
  kKnownAnswers,

  kCount
};

static_assert(kCount == RankerWeights::kFeatures);

}  // namespace kgserve::feature

#endif  // KGSERVE_CORE_EVIDENCE_FEATURES_H_
