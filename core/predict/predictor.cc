#include "core/predict/predictor.h"

#include <algorithm>
#include <numeric>

#include "core/base/status.h"
#include "core/base/stopwatch.h"
#include "core/predict/features.h"

namespace kgserve {
namespace {

// Requests are answered in runs of about this many searches, or of this many filtered entities.
constexpr size_t kMostTasks = 1 << 13;
constexpr size_t kMostListed = 1 << 22;
constexpr int kAnswersGrain = 64;
constexpr double kMostWarmingSeconds = 5;

// An empty label is allowed, and gives kUnknown, if `partial`.
absl::StatusOr<Triple> Resolve(const LabelledTriple& triple, bool partial,
                               Directory::Resolver& resolver) {
  const auto find = [&](Kind kind, std::string_view role, std::string_view label) {
    return partial && label.empty() ? kUnknown : resolver.Find(kind, role, label);
  };
  Triple ids = {};
  KG_ASSIGN_OR_RETURN(ids.head, find(Kind::kEntity, "head", triple.head));
  KG_ASSIGN_OR_RETURN(ids.relation, find(Kind::kRelation, "relation", triple.relation));
  KG_ASSIGN_OR_RETURN(ids.tail, find(Kind::kEntity, "tail", triple.tail));
  return ids;
}

}  // namespace

// Requests whose searches are run together.
class Predictor::Batch {
 public:
  Batch(const Predictor& predictor, Directory::Resolver& resolver)
      : predictor_(predictor),
        known_(predictor.known_),
        calibration_(predictor.file_.calibration),
        resolver_(resolver) {}

  bool full() const { return tasks_.size() >= kMostTasks || listed_ >= kMostListed; }

  // `answers` is filled in now or by Run.
  absl::Status Add(const Request& request, Answers& answers) {
    const auto& [head, relation, tail] = request.pattern;
    if (std::ranges::count(std::array{head, relation, tail}, std::string_view()) != 1)
      return InvalidArgument(
          "ask for one of the head, the relation and the tail, and give the other two");
    if (request.k < 1) return InvalidArgument("k must be positive, not {}", request.k);
    KG_ASSIGN_OR_RETURN(const Triple pattern, Resolve(request.pattern, true, resolver_));
    if (relation.empty()) return AnswerRelation(request, pattern, answers);

    const Question question = QuestionOf(pattern, tail.empty() ? Side::kTail : Side::kHead);
    Scorer::TopKTask task = {question, FilterFor(question, known_, request.include_known),
                             request.k, request.search, request.effort};
    KG_RETURN_IF_ERROR(Restrict(request, task));
    Job job = {.answers = &answers, .k = request.k, .list = tasks_.size()};
    tasks_.push_back(task);
    if (request.confidence && WeightsFor(question).rows() > 0) {
      // An ordinary list begins with the field itself. Any other takes a second search.
      const bool ordinary =
          !task.filter.only && task.filter.excluded.size() == known_.Answers(question).size();
      if (!ordinary)
        tasks_.push_back(
            {question, FilterFor(question, known_, false), 1, request.search, request.effort});
      tasks_.back().k = std::max(tasks_.back().k, Field::kSize);
      job.field = tasks_.size() - 1;
    }
    jobs_.push_back(job);
    return absl::OkStatus();
  }

  void Run() {
    const std::vector<Ranking> rankings = predictor_.scorer_.TopK(tasks_);
    predictor_.pool_.ParallelRanges(static_cast<int>(jobs_.size()), kAnswersGrain,
                                    [&](int first, int count) {
                                      for (const Job& job : std::span(jobs_).subspan(first, count))
                                        Finish(job, rankings);
                                    });
  }

 private:
  struct Job {
    Answers* answers;
    int k;
    size_t list;  // Among the tasks.
    std::optional<size_t> field = {};
  };

  const Matrix& WeightsFor(const Question& question) const {
    return question.side == Side::kTail ? calibration_.tail : calibration_.head;
  }

  std::span<const int> Keep(std::vector<int> list) {
    listed_ += list.size();
    return lists_.emplace_back(std::move(list));
  }

  absl::StatusOr<std::vector<int>> Candidates(const Request& request, Kind kind) {
    std::vector<int> ids;
    for (const std::string_view label : request.candidates) {
      KG_ASSIGN_OR_RETURN(ids.emplace_back(), resolver_.Find(kind, "candidate", label));
    }
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    return ids;
  }

  absl::Status Restrict(const Request& request, Scorer::TopKTask& task) {
    const Directory& directory = predictor_.directory_;
    std::optional<std::span<const int>>& only = task.filter.only;
    const auto narrow = [&](std::span<const int> allowed) {
      std::vector<int> both;
      if (only) std::ranges::set_intersection(*only, allowed, std::back_inserter(both));
      only = only ? Keep(std::move(both)) : allowed;
    };
    if (!request.candidates.empty()) {
      KG_ASSIGN_OR_RETURN(std::vector<int> ids, Candidates(request, Kind::kEntity));
      narrow(Keep(std::move(ids)));
    }
    if (!request.type.empty()) {
      KG_ASSIGN_OR_RETURN(const int type, resolver_.Find(Kind::kType, "type", request.type));
      narrow(directory.Members(type));
    }
    if (request.seen_only)
      narrow(directory.roles().Players(task.question.relation, task.question.side));
    if (request.exclude_linked)
      task.filter.excluded = Keep(known_.Neighbours(task.question.anchor));
    return absl::OkStatus();
  }

  Answer AnswerFor(const Triple& triple, Kind kind, int id, float score) const {
    Answer answer = {triple, predictor_.directory_.Label(kind, id),
                     predictor_.directory_.Name(kind, id), score, false};
    answer.links = known_.Links(triple.head, triple.tail);
    answer.known = std::ranges::count(answer.links, Link{triple.relation, false}) > 0;
    return answer;
  }

  void Finish(const Job& job, std::span<const Ranking> rankings) const {
    const Question& question = tasks_[job.list].question;
    const std::vector<Match>& matches = rankings[job.list].matches;
    std::vector<Answer>& best = job.answers->best;
    job.answers->exact = rankings[job.list].exact;
    best.reserve(std::min<size_t>(job.k, matches.size()));
    for (const auto [entity, score] :
         std::span(matches).first(std::min<size_t>(job.k, matches.size())))
      best.push_back(AnswerFor(Completed(question, entity), Kind::kEntity, entity, score));
    if (!job.field || rankings[*job.field].matches.empty()) return;

    const Field field(rankings[*job.field].matches, known_.Answers(question).size());
    float logit = INFINITY;
    for (Answer& answer : best) {
      if (answer.known) continue;
      logit = std::min(
          logit, Logit(WeightsFor(question), question.relation, field.FeaturesOf(answer.score)));
      answer.confidence = Sigmoid(logit);
    }
  }

  absl::Status AnswerRelation(const Request& request, const Triple& pattern, Answers& answers) {
    if (!request.type.empty()) return InvalidArgument("relations have no types");
    KG_ASSIGN_OR_RETURN(std::vector<int> relations, Candidates(request, Kind::kRelation));
    if (relations.empty()) {
      relations.resize(known_.relations());
      std::iota(relations.begin(), relations.end(), 0);
    }
    if (request.exclude_linked && !known_.Links(pattern.head, pattern.tail).empty())
      return absl::OkStatus();
    std::vector<Triple> triples;
    for (const int relation : relations) {
      const Triple triple = {pattern.head, relation, pattern.tail};
      const auto seen = [&](Side side) {
        return !known_.Answers(QuestionOf(triple, side)).empty();
      };
      if ((request.include_known || !known_.Contains(triple)) &&
          (triple.head != triple.tail || known_.HasSelfLoops(relation)) &&
          (!request.seen_only || std::ranges::all_of(kSides, seen)))
        triples.push_back(triple);
    }
    std::vector<Match> matches;
    for (size_t i = 0;
         const TripleFeatures& features : FeaturesOf(triples, predictor_.scorer_, known_)) {
      const int relation = triples[i++].relation;
      matches.push_back({relation, Logit(calibration_.relation, relation, features)});
    }
    KeepBest(request.k, matches);
    for (const auto [relation, logit] : matches) {
      Answer& answer = answers.best.emplace_back(
          AnswerFor({pattern.head, relation, pattern.tail}, Kind::kRelation, relation, logit));
      if (request.confidence && !answer.known)
        answer.confidence = Chance(calibration_.relation, logit);
    }
    return absl::OkStatus();
  }

  const Predictor& predictor_;
  const FactIndex& known_;
  const Calibration& calibration_;
  Directory::Resolver& resolver_;
  std::vector<Scorer::TopKTask> tasks_;
  std::vector<Job> jobs_;
  std::vector<std::vector<int>> lists_;  // That the tasks' filters borrow.
  size_t listed_ = 0;
};

absl::StatusOr<std::unique_ptr<Predictor>> Predictor::Load(const std::string& path,
                                                           ThreadPool& pool) {
  KG_ASSIGN_OR_RETURN(ModelFile file, LoadModel(path, pool));
  return std::make_unique<Predictor>(std::move(file), pool);
}

Predictor::Predictor(ModelFile file, ThreadPool& pool)
    : file_(std::move(file)),
      pool_(pool),
      known_(file_.labels.entities.size(), file_.labels.relations.size(),
             {file_.train, file_.valid}, pool),
      directory_(file_.labels, known_),
      scorer_(*file_.model, file_.spec.reciprocal, file_.weights, pool),
      similarity_([this] { return Similarity(scorer_.exact(), file_.model->layout(), pool_); }) {
  file_.train = std::vector<Triple>();
  file_.valid = std::vector<Triple>();
  if (file_.index) scorer_.UseIndex(*file_.index);
}

int64_t Predictor::MemoryFor(const Outline& outline) {
  // Beside the file's content: the quantised tables; a projection's features and biases; the index
  // of facts, as it is sorted; and for each entity its bounds, and its place in the label indexes.
  const int64_t tables =
      outline.projected ? 2 * outline.table_bytes + kMinBiasBytes : outline.table_bytes / 2;
  return outline.bytes + tables + 24 * outline.facts + 128 * outline.entities;
}

void Predictor::Warm(const Predictor* earlier) const {
  if (earlier != nullptr) {
    directory_.Follow(earlier->directory_);
    similarity_.Follow(earlier->similarity_);
  }
  // One query prepares a search. A projected model has a bias to work out for each relation.
  const int relations =
      earlier != nullptr && file_.model->projection() != nullptr ? known_.relations() : 1;
  const Stopwatch clock;
  for (int relation = 0; relation < relations && clock.Seconds() < kMostWarmingSeconds;
       ++relation) {
    for (const Side side : kSides)
      scorer_.TopK({{{{0, relation, side}, {}, Field::kSize, Search::kAuto}}});
  }
}

std::vector<absl::StatusOr<Predictor::Answers>> Predictor::Predict(
    std::span<const Request> requests, Directory::Resolver* resolver) const {
  std::vector<absl::StatusOr<Answers>> results(requests.size(), Answers());
  Directory::Resolver own(directory_);
  for (size_t i = 0; i < requests.size();) {
    Batch batch(*this, resolver != nullptr ? *resolver : own);
    for (; i < requests.size() && !batch.full(); ++i) {
      if (const absl::Status status = batch.Add(requests[i], *results[i]); !status.ok())
        results[i] = status;
    }
    batch.Run();
  }
  return results;
}

std::vector<absl::StatusOr<Predictor::Verdict>> Predictor::Score(
    std::span<const LabelledTriple> triples, Directory::Resolver* resolver) const {
  std::vector<absl::StatusOr<Verdict>> results;
  std::vector<Triple> resolved;
  Directory::Resolver own(directory_);
  for (const LabelledTriple& triple : triples) {
    const absl::StatusOr<Triple> ids =
        Resolve(triple, false, resolver != nullptr ? *resolver : own);
    if (ids.ok()) {
      resolved.push_back(*ids);
      results.emplace_back(Verdict{0, known_.Contains(*ids)});
    } else {
      results.emplace_back(ids.status());
    }
  }

  const Matrix& weights = file_.calibration.plausibility;
  const std::vector<TripleFeatures> features = FeaturesOf(resolved, scorer_, known_);
  for (size_t i = 0; auto& result : results) {
    if (!result.ok()) continue;
    result->score = TailScore(features[i]);
    result->plausibility = Chance(weights, Logit(weights, resolved[i].relation, features[i]));
    ++i;
  }
  return results;
}

absl::StatusOr<std::vector<Match>> Predictor::Similar(std::string_view entity, int k,
                                                      std::string_view type) const {
  Directory::Resolver resolver(directory_);
  Filter filter;
  KG_ASSIGN_OR_RETURN(filter.also_excluded, resolver.Find(Kind::kEntity, "entity", entity));
  if (!type.empty()) {
    KG_ASSIGN_OR_RETURN(const int id, resolver.Find(Kind::kType, "type", type));
    filter.only = directory_.Members(id);
  }
  return similarity_->Nearest(filter.also_excluded, filter, k);
}

}  // namespace kgserve
