#ifndef KGSERVE_CORE_PREDICT_DISCOVERY_H_
#define KGSERVE_CORE_PREDICT_DISCOVERY_H_

#include <optional>
#include <span>
#include <vector>

#include "core/graph/roles.h"
#include "core/predict/predictor.h"

namespace kgserve {

// Finds the most confident missing facts, by asking each relation for the ten best tails of every
// entity that could be its head. It goes a step at a time, so that it can be left off, and holds at
// most twice as many facts as it was asked for. One thread uses it at a time.
class Discovery {
 public:
  struct Options {
    std::vector<int> relations;  // Distinct. Empty means all.
    int limit = 100;
    float min_confidence = 0;  // Ignored by a model that is not calibrated.
    bool exclude_linked = false;
    Search search = Search::kAuto;
  };
  struct Fact {
    Triple triple;
    float score;
    float logit;
  };

  // `predictor` must outlive it.
  Discovery(const Predictor& predictor, Options options);

  bool done() const { return prospects_.empty() && next_relation_ == options_.relations.size(); }
  // Until it is done: asks up to `most` questions, and returns how many.
  int Step(size_t most);

  // After the last step: the facts, most confident first.
  std::span<const Fact> facts() const { return facts_; }
  std::optional<float> Confidence(const Fact& fact) const;
  bool exact() const { return exact_; }

 private:
  void Trim();

  const Predictor& predictor_;
  Options options_;
  size_t next_relation_ = 0;
  std::vector<Roles::Prospect> prospects_;  // Of the relation before that, and still to be asked.
  std::vector<Fact> facts_;
  float floor_ = -INFINITY;
  bool exact_ = true;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_DISCOVERY_H_
