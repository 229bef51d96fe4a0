#include "trainer/publish.h"

#include "tests/trainer/fitting.h"

namespace kgserve {
namespace {

TEST(Rewrite, NeverUndoesALaterPublication) {
  const Scratch scratch;
  const std::string path = scratch.Path("m.kge");
  ThreadPool pool(1);
  const auto publish = [&](const char* seed) {
    const Choices choices = {{"epochs", "1"}, {"dim", "4"}, {"seed", seed}};
    return *SaveModel(FitQuietly({ClubGraph(40, 2, 5), choices})->file, path);
  };
  publish("1");
  const ModelFile earlier = *LoadModel(path, pool);
  ASSERT_OK(Rewrite(earlier, path, pool));

  const std::string later = publish("2");
  EXPECT_TRUE(FailsWith(Rewrite(earlier, path, pool), absl::StatusCode::kAborted, "has changed"));
  EXPECT_EQ(LoadModel(path, pool)->version, later);
}

}  // namespace
}  // namespace kgserve
