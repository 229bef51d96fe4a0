#include "core/predict/request_batch.h"

#include <algorithm>
#include <numeric>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/predict/features.h"
#include "core/predict/pool.h"

namespace kgserve {
namespace {

// Requests are answered in runs of about this many searches, or of this many filtered entities.
constexpr size_t kMostTasks = 1 << 13;
constexpr size_t kMostListed = 1 << 22;
constexpr int kAnswersGrain = 64;

// A re-ranked list.
struct Listing {
  std::vector<Match> matches;
  std::vector<std::optional<float>> merits;  // For each match that the ranker judged: its logit.
  std::vector<Match> field;  // The best unknown answers, with their merits for scores.
};

// Known facts near the top come first, then the pool in the ranker's order, and then the rest.
Listing Rerank(const Predictor& predictor, const Origin& origin, const Scorer::TopKTask& list,
               std::span<const Match> listed, const Scorer::TopKTask& field,
               std::span<const Match> best) {
  const auto top = [](std::span<const Match> matches) {
    return matches.first(std::min<size_t>(Pool::kTop, matches.size()));
  };
  Listing listing;
  std::vector<Match> guests;
  for (const Match& match : top(listed))
    (field.filter.Allows(match.entity) ? guests : listing.matches).push_back(match);
  listing.merits.resize(listing.matches.size());

  Pool pool = Pool::Gather(predictor.scorer(), predictor.rules(), field, origin, top(best), guests);
  const std::vector<float> logits = pool.Judge(*predictor.file().evidence.ranker);
  listing.field = Leaders(std::span(pool.matches).first(pool.members), logits, Field::kSize);
  std::vector<int> order(pool.matches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int i) { return std::pair(-logits[i], pool.matches[i].entity); });
  for (const int i : order) {
    if (!list.filter.Allows(pool.matches[i].entity)) continue;
    listing.matches.push_back(pool.matches[i]);
    listing.merits.emplace_back(logits[i]);
  }
  for (const Match& match : listed.subspan(top(listed).size())) {
    if (std::ranges::count(pool.matches, match.entity, &Match::entity) == 0)
      listing.matches.push_back(match);
  }
  listing.merits.resize(listing.matches.size());
  return listing;
}

}  // namespace

RequestBatch::RequestBatch(const Predictor& predictor, ThreadPool& pool,
                           Directory::Resolver& resolver)
    : predictor_(predictor),
      pool_(pool),
      known_(predictor.known()),
      calibration_(predictor.file().calibration),
      resolver_(resolver) {}

bool RequestBatch::full() const { return tasks_.size() >= kMostTasks || listed_ >= kMostListed; }

absl::Status RequestBatch::Add(const Request& request, Answers& answers) {
  const auto& [head, relation, tail] = request.pattern;
  if (std::ranges::count(std::array{head, relation, tail}, std::string_view()) != 1)
    return InvalidArgument(
        "ask for one of the head, the relation and the tail, and give the other two");
  if (request.k < 1) return InvalidArgument("k must be positive, not {}", request.k);
  if (relation.empty()) return AnswerRelation(request, answers);

  Job job = {.request = &request, .answers = &answers, .list = tasks_.size()};
  KG_ASSIGN_OR_RETURN(const Question question, Describe(request, job));
  const Filter unknown = job.newcomer != nullptr
                             ? Filter{job.newcomer->origin().Along(WayOf(question))}
                             : FilterFor(question, known_, false);
  const Scorer::TopKTask field = {question, unknown, 1, request.search, request.effort, job.row};
  Scorer::TopKTask list = field;
  if (request.include_known) list.filter.excluded = {};
  KG_RETURN_IF_ERROR(Restrict(job, list));

  answers.reranked = request.rerank && predictor_.file().evidence.ranker.has_value();
  list.k = std::max(request.k, answers.reranked ? Pool::kTop : 1);
  tasks_.push_back(list);
  if (answers.reranked || (request.confidence && WeightsFor(job, question.side).rows() > 0)) {
    // An ordinary list begins with the field itself. Any other takes a second search.
    if (list.filter.only || list.filter.excluded.size() != unknown.excluded.size())
      tasks_.push_back(field);
    tasks_.back().k = std::max(tasks_.back().k, answers.reranked ? Pool::kTop : Field::kSize);
    job.field = tasks_.size() - 1;
  }
  laborious_ |= answers.reranked || request.explain > 0;
  jobs_.push_back(std::move(job));
  return absl::OkStatus();
}

void RequestBatch::Run() {
  const std::vector<Ranking> rankings = predictor_.scorer().TopK(tasks_);
  pool_.ParallelRanges(static_cast<int>(jobs_.size()), laborious_ ? 1 : kAnswersGrain,
                       [&](int first, int count) {
                         for (const Job& job : std::span(jobs_).subspan(first, count))
                           Finish(job, rankings);
                       });
}

absl::StatusOr<Question> RequestBatch::Describe(const Request& request, Job& job) {
  const Side side = request.pattern.tail.empty() ? Side::kTail : Side::kHead;
  if (request.facts.empty()) {
    KG_ASSIGN_OR_RETURN(const Triple pattern, resolver_.Find(request.pattern, true));
    return QuestionOf(pattern, side);
  }
  const std::string_view label = side == Side::kTail ? request.pattern.head : request.pattern.tail;
  if (predictor_.file().labels.entities.Find(label) != kUnknown)
    return InvalidArgument("the model has {} already, so ask about it without facts",
                           Quoted(label));
  KG_ASSIGN_OR_RETURN(const int relation,
                      resolver_.Find(Kind::kRelation, "relation", request.pattern.relation));
  std::vector<Triple> facts;
  for (LabelledTriple fact : request.facts) {
    if ((fact.head == label) == (fact.tail == label) || fact.head.empty() ||
        fact.relation.empty() || fact.tail.empty())
      return InvalidArgument("each fact must be whole, and have {} at one end, unlike ({}, {}, {})",
                             Quoted(label), Quoted(fact.head), Quoted(fact.relation),
                             Quoted(fact.tail));
    (fact.head == label ? fact.head : fact.tail) = {};
    KG_ASSIGN_OR_RETURN(facts.emplace_back(), resolver_.Find(fact, true));
  }
  job.newcomer = std::make_unique<Newcomer>(facts);
  job.row = job.newcomer->FitRow(predictor_.scorer(), known_);
  return Question{kUnknown, relation, side};
}

std::span<const int> RequestBatch::Keep(std::vector<int> list) {
  listed_ += list.size();
  return lists_.emplace_back(std::move(list));
}

absl::StatusOr<std::vector<int>> RequestBatch::Candidates(const Request& request, Kind kind) {
  std::vector<int> ids;
  for (const std::string_view label : request.candidates) {
    KG_ASSIGN_OR_RETURN(ids.emplace_back(), resolver_.Find(kind, "candidate", label));
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

absl::Status RequestBatch::Restrict(const Job& job, Scorer::TopKTask& task) {
  const Request& request = *job.request;
  const Directory& directory = predictor_.directory();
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
    task.filter.excluded = Keep(job.newcomer != nullptr ? job.newcomer->Neighbours()
                                                        : known_.Neighbours(task.question.anchor));
  return absl::OkStatus();
}

absl::Status RequestBatch::AnswerRelation(const Request& request, Answers& answers) {
  if (!request.facts.empty())
    return InvalidArgument("for an entity that facts describe, ask for a head or a tail");
  KG_ASSIGN_OR_RETURN(const Triple pattern, resolver_.Find(request.pattern, true));
  if (!request.type.empty()) return InvalidArgument("relations have no types");
  KG_ASSIGN_OR_RETURN(std::vector<int> relations, Candidates(request, Kind::kRelation));
  if (relations.empty()) {
    relations.resize(known_.relations());
    std::iota(relations.begin(), relations.end(), 0);
  }
  const std::vector<Link> links = known_.Links(pattern.head, pattern.tail);
  if (request.exclude_linked && !links.empty()) return absl::OkStatus();
  std::vector<Triple> triples;
  for (const int relation : relations) {
    const Triple triple = {pattern.head, relation, pattern.tail};
    const auto seen = [&](Side side) { return !known_.Answers(QuestionOf(triple, side)).empty(); };
    if ((request.include_known || !known_.Contains(triple)) && known_.Admits(triple) &&
        (!request.seen_only || std::ranges::all_of(kSides, seen)))
      triples.push_back(triple);
  }
  std::vector<Match> matches;
  for (size_t i = 0;
       const TripleFeatures& features : FeaturesOf(triples, predictor_.scorer(), known_)) {
    const int relation = triples[i++].relation;
    matches.push_back({relation, Logit(calibration_.relation, relation, features)});
  }
  KeepBest(request.k, matches);
  for (const auto [relation, logit] : matches) {
    Answer& answer = answers.best.emplace_back(
        AnswerFor({pattern.head, relation, pattern.tail}, Kind::kRelation, relation, logit, links));
    if (request.explain > 0) answer.reasons = predictor_.ReasonsFor(answer.triple, request.explain);
    if (request.confidence && !answer.known)
      answer.confidence = Chance(calibration_.relation, logit);
  }
  return absl::OkStatus();
}

// No validation answer was about a newcomer, so there is no confidence to give for one.
const Matrix& RequestBatch::WeightsFor(const Job& job, Side side) const {
  static const Matrix none;
  if (job.newcomer != nullptr) return none;
  if (job.answers->reranked) return calibration_.reranked;
  return side == Side::kTail ? calibration_.tail : calibration_.head;
}

Predictor::Answer RequestBatch::AnswerFor(const Triple& triple, Kind kind, int id, float score,
                                          std::vector<Link> links) const {
  const bool known = std::ranges::count(links, Link{triple.relation, false}) > 0;
  return {triple,
          predictor_.directory().Label(kind, id),
          predictor_.directory().Name(kind, id),
          score,
          known,
          {},
          std::move(links)};
}

void RequestBatch::Finish(const Job& job, std::span<const Ranking> rankings) const {
  const Request& request = *job.request;
  const Question& question = tasks_[job.list].question;
  Answers& answers = *job.answers;
  std::span<const Match> matches = rankings[job.list].matches;
  std::span<const Match> best = job.field ? rankings[*job.field].matches : std::span<const Match>();
  answers.exact = rankings[job.list].exact && (!answers.reranked || rankings[*job.field].exact);

  Origin origin = {};
  if (answers.reranked || request.explain > 0)
    origin = job.newcomer != nullptr ? job.newcomer->origin() : Origin::Of(question.anchor, known_);
  Listing listing;
  if (answers.reranked) {
    listing = Rerank(predictor_, origin, tasks_[job.list], matches, tasks_[*job.field], best);
    matches = listing.matches;
    best = listing.field;
  }

  matches = matches.first(std::min<size_t>(request.k, matches.size()));
  answers.best.reserve(matches.size());
  for (const auto [entity, score] : matches) {
    const Triple triple = Completed(question, entity);
    answers.best.push_back(AnswerFor(triple, Kind::kEntity, entity, score,
                                     job.newcomer != nullptr
                                         ? job.newcomer->LinksWith(entity, question.side)
                                         : known_.Links(triple.head, triple.tail)));
    if (request.explain > 0)
      answers.best.back().reasons =
          predictor_.rules().Explain(origin, WayOf(question), entity, request.explain);
  }

  const Matrix& weights = WeightsFor(job, question.side);
  if (!request.confidence || weights.rows() == 0 || best.empty()) return;
  const Field field(best, known_.Answers(question).size());
  Descent descent(field, weights, question.relation);
  for (size_t i = 0; i < matches.size(); ++i) {
    const std::optional<float> merit = answers.reranked ? listing.merits[i] : matches[i].score;
    if (!answers.best[i].known && merit) answers.best[i].confidence = Sigmoid(descent.To(*merit));
  }
}

}  // namespace kgserve
