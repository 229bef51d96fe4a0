#include "trainer/settings.h"

#include "core/models/registry.h"
#include "tests/support.h"
#include "trainer/config_file.h"
#include "trainer/defaults.h"

namespace kgserve {
namespace {

constexpr GraphSize kSmall = {100, 5, 1000};

TEST(Settings, ChoicesOverrideTheRecipeAndTheGraph) {
  EXPECT_EQ(ResolveSettings({}, kSmall)->candidates, Candidates::kOneVsAll);
  constexpr GraphSize kLarge = {1'000'000, 5, 5'000'000};
  EXPECT_EQ(ResolveSettings({}, kLarge)->candidates, Candidates::kSampled);
  EXPECT_EQ(ResolveSettings({{"candidates", "1vsall"}}, kLarge)->candidates, Candidates::kOneVsAll);

  const Settings rotate = *ResolveSettings({{"model", "rotate"}, {"learning-rate", "0.1"}}, kSmall);
  EXPECT_EQ(rotate.optimizer, Optimizer::kAdam);
  EXPECT_THAT(ToJson(rotate), testing::HasSubstr(R"("learning-rate":0.1,)"));

  const Settings rescal = *ResolveSettings({{"model", "rescal"}, {"optimizer", "adagrad"}}, kLarge);
  EXPECT_EQ(rescal.learning_rate, 0.1F);
  EXPECT_EQ(rescal.warmup, 200);
  EXPECT_EQ(ResolveSettings({{"model", "rescal"}}, {50, 2, 96})->warmup, 12);
}

TEST(Settings, NonsenseIsRefusedWithTheReason) {
  for (const auto& [choices, reason] : std::vector<std::pair<Choices, std::string>>{
           {{{"dimm", "3"}}, "no setting 'dimm'"},
           {{{"dim", "0"}}, "--dim '0': want a whole number from 1"},
           {{{"dim", "1.5"}}, "whole number"},
           {{{"learning-rate", "nan"}}, "want a number"},
           {{{"model", "gpt"}}, "want one of"},
           {{{"model", "transe"}, {"distance", "kl"}}, "transe has the distances l1, l2"},
           {{{"distance", "l1"}}, "no choice of distance"},
           {{{"model", "hole"}, {"dim", "7"}}, "even dim"},
           {{{"model", "conve"}, {"dim", "13"}}, "folds into an image"},
           {{{"hidden-dropout", "0.1"}}, "no layers"},
           {{{"margin", "2"}},
            "--margin has no effect here: it needs a --loss other than cross-entropy"},
           {{{"candidates", "kvsall"}, {"negatives", "9"}}, "it needs --candidates sampled"},
           {{{"negatives", "9"}, {"candidates", "sampled"}, {"smoothing", "0.1"}},
            "a label for every entity"},
           {{{"loss", "margin"}, {"sampling", "degree"}}, "needs --loss cross-entropy"},
           {{{"sampling", "kbgan"}, {"share", "8"}}, "must be 1"},
           {{{"model", "rotate"}, {"penalty", "dura"}}, "dot product"},
           {{{"model", "tucker"}, {"relation-prediction", "1"}}, "bilinear"},
           {{{"model", "distmult"}, {"entailment-weight", "1"}}, "--model complex"},
           {{{"model", "kg2e"}, {"entity-dropout", "0.1"}}, "angles or variances"},
           {{{"model", "rotate"}, {"relation-dropout", "0.1"}}, "relations are angles"},
           {{{"relation-dim", "4"}}, "complex has no relation-dim"},
           {{{"model", "tucker"}, {"reciprocal", "false"}}, "needs reciprocal"},
           {{{"model", "tucker"}, {"dim", "5000"}}, "dim from 1 to 1024"},
       }) {
    EXPECT_TRUE(
        FailsWith(ResolveSettings(choices, kSmall), absl::StatusCode::kInvalidArgument, reason));
  }
}

TEST(Settings, WhatAModelRecordsGivesTheSameSettingsBack) {
  for (const ModelKind& kind : ModelKinds()) {
    const std::string json = ToJson(*ResolveSettings({{"model", std::string(kind.name)}}, kSmall));
    const absl::StatusOr<Settings> again =
        ResolveSettings(ChoicesFromJson(json), {1'000'000, 9, 9'000'000});
    ASSERT_OK(again);
    EXPECT_EQ(ToJson(*again), json);
  }
}

TEST(Config, IsTomlAsEditorsSaveIt) {
  const auto choices =
      ReadConfig(Scratch().Write("c.toml",
                                 "\xef\xbb\xbf# mine\r\nmodel = 'rotate'\r\nlearning_rate = 1e-3  "
                                 "# low\r\nbatch-size = 1_024\r\nreciprocal = true"));
  ASSERT_OK(choices);
  EXPECT_EQ(*choices, (Choices{{"model", "rotate"},
                               {"learning-rate", "0.001"},
                               {"batch-size", "1024"},
                               {"reciprocal", "true"}}));
}

TEST(Config, ErrorsNameTheLine) {
  for (const auto& [content, message] : std::vector<std::pair<std::string, std::string>>{
           {"dim = 8\nlearnign-rate = 1\n", "c.toml:2: there is no setting 'learnign-rate'"},
           {"dim = -8\n", "c.toml:1: --dim '-8'"},
           {"\nmodel = rotate\n", "c.toml:2: "},
           {"[train]\ndim = 8\n", "no tables"},
           {"batch_size = 8\nbatch-size = 9\n", "set twice"},
       }) {
    EXPECT_TRUE(FailsWith(ReadConfig(Scratch().Write("c.toml", content)),
                          absl::StatusCode::kInvalidArgument, message));
  }
}

}  // namespace
}  // namespace kgserve
