#include <set>

#include "tests/support.h"
#include "trainer/config_file.h"
#include "trainer/learning_curve.h"
#include "trainer/proposer.h"
#include "trainer/reliability.h"
#include "trainer/search_space.h"

namespace kgserve {
namespace {

constexpr GraphSize kGraph = {2000, 40, 30'000};

TEST(Proposer, RefiningBeatsExploringAlone) {
  const auto value = [](const Proposer::Point& p) {
    return (p[0] < 0.25 ? 0 : -0.05) - std::pow(p[1] - 0.8, 2) - std::pow(p[2] - 0.3, 2) -
           std::pow(p[3] - 0.6, 2);
  };
  const auto admit = [](Proposer::Point& p) {
    p[0] = std::floor(4 * std::min(p[0], 0.99)) / 4;
    return true;
  };
  const auto best_of = [&](size_t explored) {
    Proposer proposer({4, 0, 0, 0, 0}, Rng(1));
    std::vector<Proposer::Observation> seen;
    while (seen.size() < 30) {
      const Proposer::Point point =
          seen.size() < explored ? proposer.Explore(admit) : proposer.Refine(seen, admit);
      seen.push_back({point, value(point)});
    }
    return std::ranges::max(seen, {}, &Proposer::Observation::value).value;
  };
  EXPECT_GT(best_of(10), std::max(-0.01, best_of(30)));
}

TEST(SearchSpace, VariesWhatIsFreeAndGivesSettingsThatGoTogether) {
  const SearchSpace space({{"dim", "48"}}, kGraph);
  Proposer proposer(SearchSpace::Axes(), Rng(0));
  std::map<std::string, std::set<std::string>> tried;
  for (int i = 0; i < 60; ++i) {
    Proposer::Point point = proposer.Explore([&](Proposer::Point& p) { return space.At(p).ok(); });
    const Choices choices = *space.At(point);
    ASSERT_OK(ResolveSettings(choices, kGraph));
    for (const auto& [key, text] : choices) tried[key].insert(text);
  }
  EXPECT_THAT(tried["dim"], testing::ElementsAre("48"));
  for (const char* key : {"model", "candidates", "loss", "penalty", "optimizer", "learning-rate"})
    EXPECT_GT(tried[key].size(), 1) << key;
}

TEST(Presets, AllResolveAndSurviveBeingWritten) {
  const Scratch scratch;
  for (const auto& [name, text] : Presets()) {
    EXPECT_TRUE(text.starts_with("# ")) << name;
    const absl::StatusOr<Choices> choices = SettingFlags{{}, {}, std::string(name)}.Gather();
    ASSERT_OK(choices);
    ASSERT_OK(ResolveSettings(*choices, {15'000, 200, 270'000})) << name;
    EXPECT_EQ(*ReadConfig(scratch.Write("a.toml", FormatConfig(*choices))), *choices);
  }
}

TEST(Presets, GiveWayToAConfigFileAndThatToFlags) {
  const Scratch scratch;
  const Choices choices =
      *SettingFlags{
          {{"dim", "1"}}, scratch.Write("a.toml", "dim = 2\nepochs = 3"), "distmult-fb15k-237"}
           .Gather();
  EXPECT_EQ(std::tuple(choices.at("dim"), choices.at("epochs"), choices.at("model")),
            std::tuple("1", "3", "distmult"));
  EXPECT_TRUE(FailsWith(SettingFlags{{}, {}, "none"}.Gather(), absl::StatusCode::kNotFound,
                        "no preset 'none'"));
}

TEST(LearningCurve, StaysEvenAndKeepsTheLastRound) {
  LearningCurve curve;
  for (int round = 1; round <= 201; ++round) curve.Add({static_cast<double>(round), 0, 0});
  const std::vector<LearningCurve::Point> points = curve.points();
  ASSERT_EQ(points.size(), 51);
  for (int i = 0; i < 50; ++i) EXPECT_EQ(points[i].epochs, 4 * (i + 1));
  EXPECT_EQ(points.back().epochs, 201);
}

TEST(AveragePrecision, TakesEqualScoresTogether) {
  EXPECT_DOUBLE_EQ(AveragePrecision({{0.1, false}, {0.4, false}, {0.35, true}, {0.8, true}}),
                   (1 + 2 / 3.0) / 2);
  EXPECT_DOUBLE_EQ(AveragePrecision({{1, true}, {1, false}, {1, false}, {1, false}}), 0.25);
}

}  // namespace
}  // namespace kgserve
