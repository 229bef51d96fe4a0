#include "trainer/index_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/kernels/proxy.h"
#include "core/predict/table_scorer.h"
#include "trainer/clustering.h"
#include "trainer/effort.h"
#include "trainer/mean.h"
#include "trainer/sample_questions.h"
#include "trainer/sketch_maps.h"

namespace kgserve {
namespace {

constexpr int kLeastEntities = 50'000;
// Finding the maps takes time as the cube of a row's width.
constexpr int kWidestRow = 2048;

// The questions whose true answers are worked out: as many as this much work allows.
constexpr double kTruthWork = 1.5e13;
constexpr double kLeastQuestions = 4'000;
constexpr double kUsualQuestions = 20'000;
constexpr double kMostQuestions = 60'000;
// For one side of one relation. Half of them fit the effort, and half check it.
constexpr int kLeastInGroup = 96;
constexpr int kMostInGroup = 768;

constexpr int kSampledEntities = 32'768;
constexpr int kLeastMeanList = 2 * kPanelRows;
constexpr int kPointsPerList = 48;
constexpr int kShapeQuestions = 1'500;
constexpr int kLongestShortlist = 4'096;

// The steps of one build, in the order that they are declared.
class IndexBuilder {
 public:
  IndexBuilder(const ModelFile& file, float recall, ThreadPool& pool)
      : file_(file),
        pool_(pool),
        entities_(file.labels.entities.size()),
        known_(entities_, file.labels.relations.size(), {file.train, file.valid}, pool),
        scorer_(*file.model, file.spec.reciprocal, file.weights, pool),
        exact_(scorer_.exact()) {
    index_.target_recall = recall;
    index_.efforts.resize(static_cast<size_t>(known_.relations()) * Cell::kPerRelation);
    index_.findings.resize(index_.efforts.size());
  }

  // Rare relations are left out if there are too many to measure them all.
  void AskQuestions() {
    QuestionSampler sampler(file_.train, known_.relations(), rng_.Fork(0));
    std::vector<int> relations = sampler.relations();
    const bool no_facts = relations.empty();
    if (no_facts) {
      relations.resize(known_.relations());
      std::iota(relations.begin(), relations.end(), 0);
    }
    const double wanted = std::clamp(2.0 * kLeastInGroup * static_cast<double>(relations.size()),
                                     kUsualQuestions, kMostQuestions);
    const auto total =
        static_cast<int>(std::clamp(kTruthWork / scorer_.ExactWork(), kLeastQuestions, wanted));
    const int each = total / 2 / static_cast<int>(relations.size());
    half_ = std::max(kLeastInGroup, std::min({each, kMostInGroup, entities_ / 24})) / 2;
    relations.resize(std::min<size_t>(relations.size(), total / 4 / half_));
    for (const int relation : relations) {
      for (const Side side : kSides) {
        for (int i = 0; i < 2 * half_; ++i) {
          Question question = {static_cast<int>(rng_.Below(entities_)), relation, side};
          if (!no_facts) {
            question = i % 2 == 0 ? sampler.Answered(relation, side)
                                  : sampler.Kindred(relation, side, known_);
          }
          (i < half_ ? fit_ : check_)
              .tasks.push_back({question, FilterFor(question, known_, /*include_known=*/i % 4 == 0),
                                kFittedK.back()});
        }
      }
    }
    for (Sample* sample : {&fit_, &check_}) {
      for (Ranking& ranking : scorer_.TopK(sample->tasks))
        sample->truth.push_back(std::move(ranking.matches));
    }
  }

  SketchMaps FindMaps() {
    const int width = ProxyWidth(exact_.metric(), exact_.rows().cols);
    Matrix queries(static_cast<int>(fit_.tasks.size()), width);
    scorer_.Encode(QuestionsOf<Scorer::TopKTask>(fit_.tasks), [&](auto encoded, auto indices) {
      for (size_t i = 0; i < encoded.size(); ++i)
        QueryFeatures(exact_.metric(), encoded[i].vector, queries[indices[i]]);
    });
    const std::vector<int> sample = SampleEntities(kSampledEntities);
    Matrix entities(static_cast<int>(sample.size()), width);
    for (int i = 0; i < entities.rows(); ++i)
      CandidateFeatures(exact_.metric(), exact_.rows()[sample[i]], entities[i]);
    return {std::move(queries), std::move(entities), pool_};
  }

  // A list should hold what queries cannot tell apart. Under a distance, that is what lies close.
  // Under a dot product it is what points the same way from the center.
  absl::Status Cluster(const SketchMaps& maps) {
    maps.Install(Widths().front(), index_);
    const bool spherical = exact_.metric() == Metric::kDot && file_.model->projection() == nullptr;
    const auto points_of = [&](std::span<const int> entities) {
      Matrix points(static_cast<int>(entities.size()), index_.width());
      pool_.ParallelRanges(points.rows(), 1024, [&](int first, int count) {
        SketchEntities(exact_, index_, entities.subspan(first, count),
                       points.view().Rows(first, count));
      });
      return points;
    };
    const int lists =
        std::clamp(entities_ / kLeastMeanList, 1, static_cast<int>(6 * std::sqrt(entities_)));
    KG_ASSIGN_OR_RETURN(
        const Matrix centroids,
        FindCentroids(points_of(SampleEntities(lists * kPointsPerList)), lists, spherical, pool_));

    index_.list_of.resize(entities_);
    constexpr int kBlock = 1 << 18;
    for (int first = 0; first < entities_; first += kBlock) {
      std::vector<int> block(std::min(kBlock, entities_ - first));
      std::iota(block.begin(), block.end(), first);
      AssignPoints(points_of(block).view(), centroids, std::span(index_.list_of).subspan(first),
                   pool_);
    }
    return absl::OkStatus();
  }

  // Narrower sketches are quicker to scan, but need a longer shortlist.
  void ChooseWidth(const SketchMaps& maps) {
    Sample sample;
    for (size_t i = 0; i < fit_.tasks.size();
         i += 1 + 2 * (fit_.tasks.size() / kShapeQuestions / 2)) {
      sample.tasks.push_back(fit_.tasks[i]);
      sample.truth.push_back(fit_.truth[i]);
    }
    int best_width = 0;
    double least_work = INFINITY;
    for (const int width : Widths()) {
      Install(maps, width);
      const Effort effort = Cheapest(Locate(sample), kFittedK.front());
      const double work = scorer_.planner().Work(effort, 0);
      if (work >= least_work) break;
      std::tie(best_width, least_work) = std::pair(width, work);
    }
    if (index_.width() != best_width) Install(maps, best_width);
  }

  void FitEfforts() {
    const std::vector<Needs> needs = Locate(fit_);
    for (int band = 0; band < std::ssize(kFittedK); ++band) {
      // For the relations that are not measured, which may well be harder than most.
      const Effort usual = Cheapest(needs, kFittedK[band]);
      const Effort pooled = {2 * usual.lists, 2 * std::min(usual.shortlist, entities_)};
      for (int relation = 0; relation < known_.relations(); ++relation) {
        for (const Side side : kSides) index_.efforts[Cell{relation, side, band}.number()] = pooled;
      }
      for (size_t first = 0; first < needs.size(); first += half_) {
        const Question& question = fit_.tasks[first].question;
        const Cell cell = {question.relation, question.side, band};
        index_.efforts[cell.number()] =
            Cheapest(std::span(needs).subspan(first, half_), kFittedK[band]);
        Check(cell, first);
      }
    }
  }

  Index Finish() && { return std::move(index_); }

 private:
  struct Sample {
    std::vector<Scorer::TopKTask> tasks;  // In groups of `half_`, by relation and side.
    std::vector<std::vector<Match>> truth;
  };

  // From the widest down. That has about a value for each of the table's, and so an eighth of its
  // size.
  std::vector<int> Widths() const {
    const int features = ProxyWidth(exact_.metric(), exact_.rows().cols);
    std::vector<int> widths = {std::min(features, std::max(64, exact_.rows().cols))};
    for (const int width : {1024, 768, 512, 384, 256, 192, 128, 96, 64, 48, 32, 16}) {
      if (width < widths.front()) widths.push_back(width);
    }
    return widths;
  }

  std::vector<int> SampleEntities(int count) {
    count = std::min(count, entities_);
    std::vector<int> sample;
    for (int entity = 0; entity < entities_; ++entity) {
      if (rng_.Below(entities_ - entity) < count - std::ssize(sample)) sample.push_back(entity);
    }
    return sample;
  }

  void Install(const SketchMaps& maps, int width) {
    maps.Install(width, index_);
    scorer_.UseIndex(index_);
  }

  std::vector<Needs> Locate(const Sample& sample) const {
    std::vector<Needs> needs(sample.tasks.size());
    scorer_.Encode(QuestionsOf<Scorer::TopKTask>(sample.tasks), [&](auto queries, auto indices) {
      std::vector<ApproximateSearch::Task> tasks;
      std::vector<std::vector<Match>> truth;
      for (size_t i = 0; i < queries.size(); ++i) {
        const Scorer::TopKTask& task = sample.tasks[indices[i]];
        tasks.push_back({queries[i], task.filter, task.k, {.shortlist = kLongestShortlist}});
        truth.push_back(sample.truth[indices[i]]);
      }
      auto located = scorer_.approximate().Locate(tasks, truth);
      for (size_t i = 0; i < queries.size(); ++i)
        needs[indices[i]] = {std::move(located[i]), std::ssize(tasks[i].filter.excluded)};
    });
    return needs;
  }

  Effort Cheapest(std::span<const Needs> needs, int k) const {
    return CheapestEffort(needs, k, index_.target_recall, scorer_.planner());
  }

  // Runs the real search on the group's other questions, and raises the effort until they too are
  // at the target, with a standard error to spare.
  void Check(const Cell& cell, size_t first) {
    Effort& effort = index_.efforts[cell.number()];
    Finding& finding = index_.findings[cell.number()];
    std::vector<Scorer::TopKTask> tasks(&check_.tasks[first], &check_.tasks[first] + half_);
    for (Scorer::TopKTask& task : tasks) {
      task.k = kFittedK[cell.band];
      task.search = Search::kApproximate;
    }
    for (const Planner& planner = scorer_.planner(); planner.Work(effort, 0) < 1;) {
      const std::vector<Ranking> found = scorer_.TopK(tasks);
      // A question with so many known answers that it went to exact search says nothing of the
      // index.
      const auto recall_at = [&](int k) {
        std::vector<double> recalls;
        for (int i = 0; i < half_; ++i) {
          if (!found[i].exact)
            recalls.push_back(Recall(found[i].matches, check_.truth[first + i], k));
        }
        return MeanOf(recalls);
      };
      const auto [recall, error] = recall_at(tasks[0].k);
      bool holds = recall - error >= index_.target_recall;
      // Of so many smaller k, some would fall short by chance alone.
      for (int k = cell.band == 0 ? 1 : kFittedK[cell.band - 1] + 1; k < tasks[0].k; ++k) {
        const Mean of_fewer = recall_at(k);
        holds &= of_fewer.value + of_fewer.error >= index_.target_recall;
      }
      double work = 0;
      for (const Scorer::TopKTask& task : tasks)
        work += std::min(1.0, planner.Work(effort, std::ssize(task.filter.excluded)));
      finding = {static_cast<float>(recall), static_cast<float>(work / half_)};
      if (holds) return;
      effort = {std::min(effort.lists + 1 + effort.lists / 8, scorer_.approximate().lists()),
                effort.shortlist + 1 + effort.shortlist / 8};
    }
    finding = {.recall = 1, .work = 1};  // These questions are answered exactly.
  }

  const ModelFile& file_;
  ThreadPool& pool_;
  const int entities_;
  const FactIndex known_;
  Index index_;
  TableScorer scorer_;
  const ExactSearch& exact_;
  Rng rng_{0};
  int half_ = 0;
  Sample fit_;
  Sample check_;
};

}  // namespace

absl::StatusOr<Index> BuildIndex(const ModelFile& file, float recall, ThreadPool& pool) {
  if (file.weights.entities.cols() > kWidestRow) {
    return InvalidArgument("an entity has {} values, and the limit for an index is {}",
                           WithCommas(file.weights.entities.cols()), WithCommas(kWidestRow));
  }
  IndexBuilder builder(file, recall, pool);
  builder.AskQuestions();
  const SketchMaps maps = builder.FindMaps();
  KG_RETURN_IF_ERROR(builder.Cluster(maps));
  builder.ChooseWidth(maps);
  builder.FitEfforts();
  return std::move(builder).Finish();
}

absl::Status IndexIfWanted(ModelFile& file, std::optional<float> recall, ThreadPool& pool,
                           Progress& progress) {
  const Matrix& table = file.weights.entities;
  if (recall ? *recall >= 1 : table.rows() < kLeastEntities) return absl::OkStatus();
  if (table.cols() > kWidestRow) {
    progress.Note("the entities have too many values for an index, so answers stay exact");
    return absl::OkStatus();
  }
  progress.Note("building the index");
  KG_ASSIGN_OR_RETURN(file.index, BuildIndex(file, recall.value_or(kDefaultRecall), pool));
  progress.Note(Describe(*file.index));
  return absl::OkStatus();
}

std::string Describe(const Index& index) {
  int paying = 0;
  double work = 0;
  for (const int cell : index.MeasuredCells()) {
    if (Cell::At(cell).band != 0 || !index.Pays(cell)) continue;
    ++paying;
    work += index.findings[cell].work;
  }
  if (paying == 0) return "the index is never cheaper than exact search, so answers stay exact";
  return fmt::format(
      "the index reaches recall@10 {} on {} of {} relation sides, for {:.1f}% of exact search's "
      "work",
      index.target_recall, paying, index.findings.size() / kFittedK.size(), 100 * work / paying);
}

}  // namespace kgserve
