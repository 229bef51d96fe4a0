#ifndef KGSERVE_CORE_PREDICT_PREDICTOR_H_
#define KGSERVE_CORE_PREDICT_PREDICTOR_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/evidence/rule_book.h"
#include "core/graph/fact_index.h"
#include "core/predict/directory.h"
#include "core/predict/scorer.h"
#include "core/store/model_file.h"

namespace kgserve {

// A loaded model: labels in, answers out. Thread-safe. The proto file says what each call means.
//
// Calls take batches and give one result for each item, in order. An unknown label is NOT_FOUND
// and a malformed item INVALID_ARGUMENT; either fails that item alone.
class Predictor {
 public:
  struct Request {
    LabelledTriple pattern;  // One of the three is empty.
    int k = 10;
    bool include_known = false;
    // An answer must pass each of these that is set.
    std::vector<std::string_view> candidates = {};
    std::string_view type = {};
    bool seen_only = false;
    bool exclude_linked = false;

    Search search = Search::kAuto;
    float effort = 1;  // Multiplies the index's fitted effort.
    bool confidence = true;
    bool rerank = false;
    int explain = 0;  // Reasons for each answer.
    // If any, the entity asked about is not in the model, and these say what it is.
    std::vector<LabelledTriple> facts = {};
  };
  struct Answer {
    Triple triple;
    std::string_view label;  // Of the part that was asked for. It lives as long as the predictor.
    std::string_view name;
    float score;
    bool known;
    std::optional<float> confidence = {};
    std::vector<Link> links = {};
    std::vector<Reason> reasons = {};
  };
  struct Answers {
    std::vector<Answer> best;
    bool exact = true;
    bool reranked = false;
  };
  struct Explanation {
    bool known;
    std::vector<Reason> reasons;
  };
  struct Verdict {
    float score;
    bool known;
    std::optional<float> plausibility = {};

    bool plausible() const { return plausibility > 0.5F; }
  };

  // `pool` must outlive the predictor.
  static absl::StatusOr<std::unique_ptr<Predictor>> Load(const std::string& path, ThreadPool& pool);
  Predictor(ModelFile file, ThreadPool& pool);
  // For a file whose entity table is elsewhere. The scorer may refer to the file that it is shown.
  using ScorerFactory = absl::FunctionRef<std::unique_ptr<Scorer>(const ModelFile&)>;
  Predictor(ModelFile file, ThreadPool& pool, ScorerFactory make_scorer);

  // About the most memory that loading and serving such a file takes, erring high.
  static int64_t MemoryFor(const Outline& outline);

  // As Scorer::Warm.
  void Warm(const Predictor* earlier) const;

  // Without its facts, which are in known().
  const ModelFile& file() const { return file_; }
  const FactIndex& known() const { return known_; }
  const Directory& directory() const { return directory_; }
  const RuleBook& rules() const { return rules_; }
  const Scorer& scorer() const { return *scorer_; }

  // The parts of one call share a `resolver`, which is of directory().
  std::vector<absl::StatusOr<Answers>> Predict(std::span<const Request> requests,
                                               Directory::Resolver* resolver = nullptr) const;
  std::vector<absl::StatusOr<Verdict>> Score(std::span<const LabelledTriple> triples,
                                             Directory::Resolver* resolver = nullptr) const;
  absl::StatusOr<Explanation> Explain(const LabelledTriple& triple, int most) const;
  std::vector<Reason> ReasonsFor(const Triple& triple, int most) const;
  // The k > 0 entities most like one, other than itself, and of `type` unless that is empty.
  absl::StatusOr<std::vector<Match>> Similar(std::string_view entity, int k,
                                             std::string_view type) const;

 private:
  ModelFile file_;
  ThreadPool& pool_;
  const FactIndex known_;
  const Directory directory_;
  const RuleBook rules_;
  const std::unique_ptr<const Scorer> scorer_;
};

// With the file's index, if it has one. The arguments must outlive it.
std::unique_ptr<Scorer> ScorerFor(const ModelFile& file, ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_CORE_PREDICT_PREDICTOR_H_
