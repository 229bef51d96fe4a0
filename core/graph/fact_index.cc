#include "core/graph/fact_index.h"

#include <algorithm>
#include <numeric>

namespace kgserve {
namespace {

template <typename Visit>
void ForEachFact(std::initializer_list<std::span<const Triple>> parts, const Visit& visit) {
  for (const std::span<const Triple> part : parts) {
    for (const Triple& triple : part) {
      if (!triple.HasUnknown()) visit(triple);
    }
  }
}

}  // namespace

FactIndex::FactIndex(int entities, int relations,
                     std::initializer_list<std::span<const Triple>> parts, ThreadPool& pool)
    : self_loops_(relations), sizes_(relations) {
  pool.ParallelFor(2, [&](int side) { sides_[side] = Gather(entities, parts, kSides[side]); });
  ForEachFact(parts, [&](const Triple& triple) {
    if (triple.head == triple.tail) self_loops_[triple.relation] = true;
  });
  for (const int relation : sides_[0].relations) ++sizes_[relation];
}

FactIndex::Adjacency FactIndex::Gather(int entities,
                                       std::initializer_list<std::span<const Triple>> parts,
                                       Side side) {
  // A counting sort by anchor, of edges packed as (relation, answer).
  std::vector<int64_t> cursors(entities + 1);
  ForEachFact(parts, [&](const Triple& triple) { ++cursors[QuestionOf(triple, side).anchor + 1]; });
  std::partial_sum(cursors.begin(), cursors.end(), cursors.begin());
  Buffer<int64_t> edges(cursors.back());
  ForEachFact(parts, [&](const Triple& triple) {
    edges[cursors[QuestionOf(triple, side).anchor]++] =
        int64_t{triple.relation} << 32 | AnswerOf(triple, side);
  });

  Adjacency adjacency;
  adjacency.starts.reserve(entities + 1);
  adjacency.relations.reserve(edges.size());
  adjacency.answers.reserve(edges.size());
  auto first = edges.begin();
  for (int anchor = 0; anchor < entities; ++anchor) {
    adjacency.starts.push_back(std::ssize(adjacency.answers));
    const auto last = edges.begin() + cursors[anchor];
    std::sort(first, last);
    for (const int64_t edge : std::span(first, std::unique(first, last))) {
      adjacency.relations.push_back(static_cast<int>(edge >> 32));
      adjacency.answers.push_back(static_cast<int>(edge));
    }
    first = last;
  }
  adjacency.starts.push_back(std::ssize(adjacency.answers));
  return adjacency;
}

std::span<const int> FactIndex::Answers(const Question& question) const {
  const Adjacency& edges = Of(question.side);
  // Both ends at once and with no branches, which a walk through the graph would mispredict.
  const int* relations = edges.relations.data();
  int64_t first = edges.starts[question.anchor];
  int64_t last = first;
  int64_t count = edges.starts[question.anchor + 1] - first;
  if (count == 0) return {};
  for (int64_t half = count / 2; half > 0; half = (count -= half) / 2) {
    first += half & -int64_t{relations[first + half] < question.relation};
    last += half & -int64_t{relations[last + half] <= question.relation};
  }
  first += int64_t{relations[first] < question.relation};
  last += int64_t{relations[last] <= question.relation};
  return std::span(edges.answers).subspan(first, last - first);
}

bool FactIndex::Contains(const Triple& triple) const {
  return std::ranges::binary_search(Answers(QuestionOf(triple, Side::kTail)), triple.tail);
}

int64_t FactIndex::Degree(int entity) const {
  int64_t degree = 0;
  for (const Adjacency& edges : sides_) degree += edges.starts[entity + 1] - edges.starts[entity];
  return degree;
}

std::vector<Link> FactIndex::Links(int head, int tail) const {
  std::vector<Link> links;
  for (const bool reversed : {false, true}) {
    const std::array ends = {reversed ? tail : head, reversed ? head : tail};
    const std::array lists = {sides_[0].AnswersOf(ends[0]), sides_[1].AnswersOf(ends[1])};
    const int side = lists[0].size() <= lists[1].size() ? 0 : 1;
    for (const int& other : lists[side]) {
      if (other == ends[1 - side])
        links.push_back({sides_[side].relations[&other - sides_[side].answers.data()], reversed});
    }
    if (head == tail) break;
  }
  return links;
}

std::vector<int> FactIndex::Neighbours(int entity) const {
  std::vector<int> neighbours;
  for (const Adjacency& edges : sides_)
    std::ranges::copy(edges.AnswersOf(entity), std::back_inserter(neighbours));
  std::ranges::sort(neighbours);
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  return neighbours;
}

void FactIndex::ForEachQuestion(Side side, Visitor visit) const {
  for (int anchor = 0; anchor < entities(); ++anchor) ForEachQuestionOf(anchor, side, visit);
}

void FactIndex::ForEachQuestionOf(int anchor, Side side, Visitor visit) const {
  const Adjacency& edges = Of(side);
  for (int64_t edge = edges.starts[anchor]; edge < edges.starts[anchor + 1];) {
    const Question question = {anchor, edges.relations[edge], side};
    const std::span<const int> answers = Answers(question);
    visit(question, answers);
    edge += std::ssize(answers);
  }
}

}  // namespace kgserve
