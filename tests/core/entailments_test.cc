#include "core/evidence/entailments.h"

#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;

TEST(Entailments, ConfidenceWorkedOut) {
  // Of r0's four pairs, r1 has two reversed. Pair (4, 5) counts against the rule, because r1 gives
  // 5 another tail. Pair (6, 7) does not count: r1 says nothing of 7.
  const std::vector<Triple> facts = {{0, 0, 1}, {2, 0, 3}, {4, 0, 5}, {6, 0, 7},
                                     {1, 1, 0}, {3, 1, 2}, {5, 1, 0}};
  ThreadPool pool(1);
  const FactIndex index(8, 2, {facts}, pool);
  // The other way, r0 gives 0 a tail, so the reverse of r1's (5, 0) counts against it.
  EXPECT_TRUE(MineEntailments(index, {.min_confidence = 0.5, .min_facts = 1}, pool) ==
              (std::vector<Entailment>{{1, true, 0, 2 / 3.0}, {0, true, 1, 2 / 3.0}}));
  EXPECT_EQ(
      MineEntailments(index, {.min_confidence = 0.5, .min_coverage = 0.6, .min_facts = 1}, pool)
          .size(),
      1);
  EXPECT_TRUE(MineEntailments(index, {.min_confidence = 0.7, .min_facts = 1}, pool).empty());
}

TEST(Entailments, FilesRoundTripWhateverTheLabels) {
  Vocabulary relations;
  for (const char* label : {"a", "b,c", "-d", "-a"}) relations.Add(label);
  const auto read = [&](const std::string& content) {
    return ReadEntailments(Scratch().Write("rules.txt", content), relations);
  };

  const std::vector<Entailment> rules = {{1, true, 2, 0.875}, {2, false, 1, 1}};
  const std::string text = FormatEntailment(rules[0], relations) + "\r\n\n# note\n" +
                           FormatEntailment(rules[1], relations) + "\n";
  EXPECT_TRUE(*read(text + text) == rules);

  EXPECT_TRUE(FailsWith(read("a,x\t1\n"), StatusCode::kInvalidArgument,
                        "rules.txt:1: 'a,x' cannot be read"));
  EXPECT_TRUE(FailsWith(read("-a,a\t1\n"), StatusCode::kInvalidArgument, "several ways"));
  EXPECT_TRUE(FailsWith(read("a,-d\t0,9\n"), StatusCode::kInvalidArgument, "confidence '0,9'"));
  EXPECT_TRUE(FailsWith(read("a,-d 0.9\n"), StatusCode::kInvalidArgument, "a tab"));
}

}  // namespace
}  // namespace kgserve
