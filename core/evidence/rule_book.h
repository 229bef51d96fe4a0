#ifndef KGSERVE_CORE_EVIDENCE_RULE_BOOK_H_
#define KGSERVE_CORE_EVIDENCE_RULE_BOOK_H_

#include <span>
#include <vector>

#include "core/evidence/walker.h"

namespace kgserve {

// A path of known facts from a triple's head to its tail, and the rule that it follows.
struct Reason {
  std::vector<Triple> facts;  // An entity that the index lacks is kUnknown.
  Path path;
  PathRule rule;
};

// A model's rules, ready to be walked. Immutable.
class RuleBook {
 public:
  // `rules` are in order. They and `facts` must outlive the book.
  RuleBook(std::span<const PathRule> rules, const FactIndex& facts);

  const FactIndex& facts() const { return facts_; }
  const RuleTrie& For(int way) const { return tries_[way]; }

  // The strongest reasons for `answer` to lie along `way` from `origin`, one for each rule, best
  // first.
  std::vector<Reason> Explain(const Origin& origin, int way, int answer, size_t most) const;

 private:
  void AddReasons(const Origin& origin, int way, int answer, std::vector<Reason>& reasons) const;

  const FactIndex& facts_;
  std::vector<RuleTrie> tries_;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_EVIDENCE_RULE_BOOK_H_
