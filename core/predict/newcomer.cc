#include "core/predict/newcomer.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "core/kernels/rows.h"
#include "core/kernels/score.h"

namespace kgserve {
namespace {

constexpr size_t kMostWays = 12;
constexpr size_t kAnswersOfAWay = 16;
constexpr size_t kPeersOfAFact = 256;
constexpr size_t kPeersAveraged = 32;
constexpr int kRivals = 64;
constexpr int kSteps = 8;
// The length of all the steps together, beside that of a peer's row.
constexpr float kJourney = 0.5F;

// A fact that few others share tells the most about who is alike.
std::vector<Match> PeersOf(const Origin& origin, const FactIndex& known) {
  absl::flat_hash_map<int, float> likeness;
  for (const Origin::Fan& fan : origin.fans) {
    ForSomeOf(fan.entities.size(), kAnswersOfAWay, [&](size_t i) {
      const std::span<const int> peers = known.Answers(Along(Reversed(fan.way), fan.entities[i]));
      const float rarity =
          std::log1p(static_cast<float>(known.entities()) / static_cast<float>(peers.size()));
      ForSomeOf(peers.size(), kPeersOfAFact, [&](size_t j) { likeness[peers[j]] += rarity; });
      likeness[fan.entities[i]] += 0.01F;  // For want of any peer.
    });
  }
  std::vector<Match> peers;
  for (const auto& [entity, sum] : likeness)
    peers.push_back({entity, sum / std::pow(1 + static_cast<float>(known.Degree(entity)), 0.25F)});
  KeepBest(kPeersAveraged, peers);
  return peers;
}

// The softmax loss of a row as an anchor: for each way, its answers against their nearest rivals.
class Lesson {
 public:
  Lesson(const Scorer& scorer, const Origin& origin, ConstRow row)
      : model_(scorer.model()), weights_(scorer.weights()) {
    std::vector<Scorer::TopKTask> tasks;
    ForSomeOf(origin.fans.size(), kMostWays, [&](size_t i) {
      tasks.push_back({Along(origin.fans[i].way, kUnknown),
                       {origin.fans[i].entities},
                       kRivals,
                       Search::kAuto,
                       1,
                       row});
    });
    const std::vector<Ranking> rivals = scorer.TopK(tasks);
    const int count = static_cast<int>(tasks.size());
    unused_.Resize(1, std::max(weights_.relations.cols(), weights_.dense.cols())).Zero();
    for (int i = 0; i < count; ++i) {
      const DirectedRelation relation = scorer.RelationOf(tasks[i].question);
      runs_.push_back({i, 1, relation.side, weights_.relations[relation.row],
                       unused_[0].first(weights_.relations.cols())});
      const std::span<const int> answers = tasks[i].filter.excluded;
      std::vector<int> entities;
      ForSomeOf(answers.size(), kAnswersOfAWay, [&](size_t j) { entities.push_back(answers[j]); });
      answers_.push_back(entities.size());
      for (const Match& match : rivals[i].matches) entities.push_back(match.entity);
      candidates_.push_back(scorer.CandidatesFor(runs_.back(), scorer.Fetch(entities).of));
    }
    anchors_.Resize(count, model_.layout().entity_width);
  }

  void Differentiate(ConstRow row, Row gradient) {
    for (int i = 0; i < anchors_.rows(); ++i) Convert(row, anchors_[i]);
    pass_.anchors = anchors_.view();
    pass_.runs = runs_;
    pass_.seed = 0;  // Keeps the tape. A model from a file has no dropout.
    pass_.dense = weights_.dense[0];
    pass_.statistics = weights_.statistics[0];
    Matrix queries(anchors_.rows(), model_.layout().query_width);
    Matrix d_queries(queries.rows(), queries.cols());
    model_.Encode(pass_, queries.view());
    d_queries.Zero();
    for (int i = 0; i < queries.rows(); ++i)
      Contrast(i, queries.view().Rows(i, 1), d_queries.view().Rows(i, 1));
    Matrix d_anchors(anchors_.rows(), anchors_.cols());
    model_.Backward(pass_, d_queries.view(),
                    {d_anchors.Zero().view(), unused_[0].first(weights_.dense.cols())});
    std::ranges::fill(gradient, 0);
    for (int i = 0; i < d_anchors.rows(); ++i) AddScaled(1, d_anchors[i], gradient);
  }

 private:
  void Contrast(int way, ConstMatrixView query, MatrixView d_query) {
    const Matrix& candidates = candidates_[way];
    std::vector<const float*> rows;
    for (int j = 0; j < candidates.rows(); ++j) rows.push_back(candidates[j].data());
    std::vector<float> scores(rows.size());
    ScoreBlock(model_.layout().metric, query, rows, Reshape(Row(scores), 1));
    const auto answers = static_cast<float>(answers_[way]);
    Affine(std::sqrt(answers) / Exponentiate(1, -Max(scores), scores), 0, scores);
    Affine(1, -1 / std::sqrt(answers), Row(scores).first(answers_[way]));
    std::vector<float> frozen(candidates.cols());
    ScoreBlockBackward(model_.layout().metric, query, rows, Reshape(ConstRow(scores), 1), d_query,
                       std::vector(rows.size(), frozen.data()));
  }

  const Model& model_;
  const Weights& weights_;
  std::vector<Run> runs_;
  std::vector<Matrix> candidates_;  // The answers come first.
  std::vector<size_t> answers_;
  Matrix anchors_;
  Matrix unused_;  // For the gradients of all else.
  Pass pass_;
};

}  // namespace

Newcomer::Newcomer(std::span<const Triple> facts) {
  for (const Triple& fact : facts) {
    const Side side = fact.head == kUnknown ? Side::kTail : Side::kHead;
    by_way_[WayOf(fact.relation, side)].push_back(AnswerOf(fact, side));
  }
  for (auto& [way, entities] : by_way_) {
    std::ranges::sort(entities);
    entities.erase(std::unique(entities.begin(), entities.end()), entities.end());
    origin_.fans.push_back({way, entities});
  }
}

std::vector<int> Newcomer::Neighbours() const {
  std::set<int> neighbours;
  for (const auto& [way, entities] : by_way_) neighbours.insert(entities.begin(), entities.end());
  return {neighbours.begin(), neighbours.end()};
}

std::vector<Link> Newcomer::LinksWith(int entity, Side side) const {
  std::vector<Link> links;
  for (const auto& [way, entities] : origin_.fans) {
    if (std::ranges::binary_search(entities, entity))
      links.push_back({way / 2, Along(way, kUnknown).side != side});
  }
  return links;
}

std::vector<float> Newcomer::FitRow(const Scorer& scorer, const FactIndex& known) const {
  std::vector<Match> peers = PeersOf(origin_, known);
  if (IsCurved(scorer.model().layout().metric)) peers.resize(1);  // Angles have no mean.
  float total = 0;
  for (const Match& peer : peers) total += peer.score * peer.score;
  const Scorer::Rows rows = scorer.Fetch(EntitiesOf(peers));
  std::vector<float> row(scorer.model().layout().entity_width);
  float length = 0;
  for (size_t i = 0; i < peers.size(); ++i) {
    const float share = peers[i].score * peers[i].score / total;
    AddScaled(share, rows.of[i], row);
    length += share * std::sqrt(Dot(rows.of[i], rows.of[i]));
  }

  // Steps of a fixed length suit every model's scale.
  Lesson lesson(scorer, origin_, row);
  std::vector<float> gradient(row.size());
  for (int step = 0; step < kSteps; ++step) {
    lesson.Differentiate(row, gradient);
    ToUnitLength(Norm::kExactly, gradient);
    AddScaled(-kJourney * length / kSteps, gradient, row);
    scorer.model().ConstrainEntity(row);
  }
  return row;
}

}  // namespace kgserve
