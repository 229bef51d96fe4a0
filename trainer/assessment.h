// A model beside test triples: what `eval` prints, and `report` draws.

#ifndef KGSERVE_TRAINER_ASSESSMENT_H_
#define KGSERVE_TRAINER_ASSESSMENT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/rows.h"
#include "core/predict/predictor.h"
#include "trainer/evaluate.h"
#include "trainer/json.h"

namespace kgserve {

// The files and the questions; main.cc says what each is.
struct Exam {
  std::string model;
  std::string test;
  ReadOptions read;
  std::optional<std::string> known;
  std::optional<std::string> negatives;
  std::optional<std::string> candidates;
  bool confidence = false;
  bool rerank = false;
  Search search = Search::kExact;
  int k = 10;
};

// An exam's files, read.
struct Sitting {
  static absl::StatusOr<Sitting> Prepare(const Exam& exam, ModelFile file, ThreadPool& pool);

  std::vector<Triple> triples;
  std::vector<Triple> negatives;
  std::vector<int> candidates;
  FactIndex train;
  FactIndex valid;
  FactIndex truth;  // Every true fact.
  std::unique_ptr<const Predictor> predictor;
};

// Each finding in both forms.
struct Assessment {
  Json json = Json::object();
  std::string text;
};

// With `details`, the JSON has the breakdowns too.
Assessment Assess(const Exam& exam, const Sitting& sitting, bool details, ThreadPool& pool);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_ASSESSMENT_H_
