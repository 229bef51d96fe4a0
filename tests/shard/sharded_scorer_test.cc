#include "shard/sharded_scorer.h"

#include <deque>
#include <numeric>

#include "core/base/program.h"
#include "core/predict/predictor.h"
#include "shard/answer.h"
#include "tests/support.h"

namespace kgserve {
namespace {

using absl::StatusCode;

TEST(Partition, GivesEachEntityOnePlaceInOrder) {
  for (const int entities : {3, 7, 97, 1000, 4099}) {
    for (const int parts : {1, 2, 3}) {
      for (const auto deal : {Partition::Interleaved, Partition::Striped}) {
        const Partition partition = deal(entities, parts);
        std::vector<int> sizes(parts);
        for (int entity = 0; entity < entities; ++entity) {
          const int owner = partition.Owner(entity);
          ASSERT_EQ(partition.Place(entity), sizes[owner]++);
          ASSERT_EQ(partition.EntityAt(owner, partition.Place(entity)), entity);
        }
        for (int part = 0; part < parts; ++part) {
          EXPECT_EQ(partition.Size(part), sizes[part]);
          EXPECT_LE(sizes[part], 1 + 1.04 * entities / parts);
        }
      }
    }
  }
}

// A saved model, and the same in three parts that are read from its file.
class Split {
 public:
  static constexpr int kParts = 3;

  explicit Split(ModelFile file) : file_(std::move(file)) {
    EXPECT_TRUE(SaveModel(file_, path_).ok());
    const TensorFileReader reader = *TensorFileReader::Open(path_, pool_);
    for (int part = 0; part < kParts; ++part)
      scorers_.push_back(
          ScorerFor(parts_.emplace_back(*ReadPart(reader, {part, kParts}, pool_)), pool_));
  }

  const Scorer& whole() const { return *whole_; }
  const Scorer& sharded() const { return sharded_; }
  const Scorer& part(int index) const { return *scorers_[index]; }

  absl::Status failure;
  int rounds = 0;

 private:
  absl::StatusOr<std::vector<wire::AskResponse>> Ask(std::span<const wire::AskRequest> requests) {
    ++rounds;
    KG_RETURN_IF_ERROR(failure);
    std::vector<wire::AskResponse> responses(kParts);
    for (int i = 0; i < kParts; ++i) {
      KG_RETURN_IF_ERROR(CheckAsk(part(i), requests[i]));
      Answer(part(i), requests[i], responses[i]);
    }
    return responses;
  }

  const Scratch scratch_;
  const std::string path_ = scratch_.Path("m.kge");
  ThreadPool pool_{1};
  const ModelFile file_;
  const std::unique_ptr<Scorer> whole_ = ScorerFor(file_, pool_);
  std::deque<ModelFile> parts_;
  std::vector<std::unique_ptr<Scorer>> scorers_;
  const ShardedScorer sharded_{*file_.model, file_.spec.reciprocal, file_.weights,
                               Partition::Striped(whole_->entities(), kParts),
                               [this](auto requests) { return Ask(requests); }};
};

TEST(ShardedScorer, BreaksAndCountsTiesAsOneTableDoes) {
  ModelFile file = RandomModel(SmallSpec("distmult", false), ClubGraph(300, 1, 5));
  for (int entity = 7; entity < 300; ++entity)
    std::ranges::copy(file.weights.entities[entity % 7], file.weights.entities[entity].begin());
  const Split split(std::move(file));
  const std::vector<int> excluded = {1, 2, 3, 150, 299};
  for (const Side side : kSides) {
    const Scorer::TopKTask best = {{5, 0, side}, {excluded, 5}, 100};
    EXPECT_EQ(split.sharded().TopK({&best, 1})[0].matches,
              split.whole().TopK({&best, 1})[0].matches);
    const Scorer::RankTask rank = {{5, 0, side}, excluded, 150};
    EXPECT_EQ(split.sharded().Rank({&rank, 1}), split.whole().Rank({&rank, 1}));
  }
}

// Its table is many of the file's blocks, which neither its rows nor its stripes line up with.
TEST(ShardedScorer, ALargeTableComesThroughWholeInSeveralRounds) {
  Split split(RandomModel({.name = "distmult", .dim = 1001}, ClubGraph(2500, 1, 5)));
  std::vector<int> entities(2500);
  std::iota(entities.rbegin(), entities.rend(), 0);
  const Scorer::Rows rows = split.sharded().Fetch(entities);
  EXPECT_GT(split.rounds, 1);
  for (size_t i = 0; i < entities.size(); ++i)
    ASSERT_TRUE(std::ranges::equal(rows.of[i], split.whole().weights().entities[entities[i]]));
}

TEST(ShardedScorer, AFailureIsNeverAShorterAnswer) {
  Split split(RandomModel(SmallSpec("complex", true), ClubGraph(30, 1, 1)));
  split.failure = absl::UnavailableError("down");
  const absl::Status status = Contain([&] {
    split.sharded().TopK({{{{0, 0, Side::kTail}, {}, 10}}});
    return absl::OkStatus();
  });
  EXPECT_TRUE(FailsWith(status, StatusCode::kUnavailable, "down"));
}

TEST(CheckAsk, RefusesWhatIsNotInThePart) {
  const Split split(RandomModel(SmallSpec("complex", true), ClubGraph(30, 1, 1)));
  using Request = wire::AskRequest;
  Request good;
  good.set_operation(Request::TOP_K);
  good.add_lists()->add_entities(9);
  Request::Task& task = *good.add_tasks();
  task.mutable_row()->Resize(split.whole().model().layout().entity_width, 1);
  task.set_k(1);
  task.set_effort(1);
  ASSERT_OK(CheckAsk(split.part(0), good));
  for (const auto spoil : std::initializer_list<void (*)(Request&)>{
           [](Request& r) { r.mutable_lists(0)->add_entities(10); },
           [](Request& r) { r.mutable_lists(0)->add_entities(3); },
           [](Request& r) { r.set_operation(Request::FETCH); },
           [](Request& r) { r.mutable_tasks(0)->add_row(0); },
           [](Request& r) { r.mutable_tasks(0)->set_row(0, NAN); },
           [](Request& r) { r.mutable_tasks(0)->set_relation(1); },
           [](Request& r) { r.mutable_tasks(0)->set_only(1); },
           [](Request& r) { r.mutable_tasks(0)->set_excluded(-1); },
           [](Request& r) { r.mutable_tasks(0)->set_also_excluded(10); },
           [](Request& r) { r.mutable_tasks(0)->set_k(0); }}) {
    Request bad = good;
    spoil(bad);
    EXPECT_TRUE(FailsWith(CheckAsk(split.part(0), bad), StatusCode::kInvalidArgument, "not fit"));
  }
}

}  // namespace
}  // namespace kgserve
