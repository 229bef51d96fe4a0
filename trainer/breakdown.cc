#include "trainer/breakdown.h"

#include <algorithm>
#include <map>

#include "core/graph/path.h"

namespace kgserve {
namespace {

// A side is "N" if a question about it has more answers than this, on average (Bordes et al.,
// 2013).
constexpr double kMany = 1.5;

std::vector<std::string> CategoriesOf(const FactIndex& train) {
  std::vector<double> questions(2 * static_cast<size_t>(train.relations()));
  for (const Side side : kSides)
    train.ForEachQuestion(side, [&](const Question& question, std::span<const int>) {
      ++questions[WayOf(question)];
    });
  std::vector<std::string> categories;
  for (int relation = 0; relation < train.relations(); ++relation) {
    const auto count = [&](Side side) {
      return static_cast<double>(train.SizeOf(relation)) > kMany * questions[WayOf(relation, side)]
                 ? 'N'
                 : '1';
    };
    categories.push_back({count(Side::kHead), '-', count(Side::kTail)});
  }
  return categories;
}

std::string MirrorOf(const Triple& triple, const FactIndex& train, const FactIndex& valid) {
  if (triple.HasUnknown()) return "unknown";
  if (train.Contains(triple)) return "trained_on";
  if (valid.Contains(triple)) return "validated_on";
  return std::ranges::any_of(train.Links(triple.head, triple.tail), &Link::reversed) ? "mirrored"
                                                                                     : "new";
}

}  // namespace

Json ToJson(const Metrics& metrics, int64_t triples) {
  return {{"mrr", metrics.mrr},
          {"mean_rank", metrics.mean_rank},
          {"hits_at_1", metrics.hits_at_1},
          {"hits_at_3", metrics.hits_at_3},
          {"hits_at_10", metrics.hits_at_10},
          {"triples", triples}};
}

Json BreakDown(std::span<const Triple> triples, const Ranks& ranks, const Ranks& baseline,
               const FactIndex& train, const FactIndex& valid, const Labels& labels) {
  const auto describe = [&](std::span<const size_t> members) {
    const auto summary = [&](const Ranks& all, std::span<const Side> sides) {
      std::vector<double> chosen;
      for (const Side side : sides) {
        for (const size_t i : members) chosen.push_back(all[static_cast<int>(side)][i]);
      }
      return Summarize(chosen);
    };
    Json group = ToJson(summary(ranks, kSides), std::ssize(members));
    group["tail_mrr"] = summary(ranks, {{Side::kTail}}).mrr;
    group["head_mrr"] = summary(ranks, {{Side::kHead}}).mrr;
    group["baseline_mrr"] = summary(baseline, kSides).mrr;
    return group;
  };

  const std::vector<std::string> categories = CategoriesOf(train);
  std::map<int, std::vector<size_t>> by_relation;
  std::map<std::string, std::vector<size_t>> by_category;
  std::map<std::string, std::vector<size_t>> by_mirror;
  for (size_t i = 0; i < triples.size(); ++i) {
    by_mirror[MirrorOf(triples[i], train, valid)].push_back(i);
    if (triples[i].relation == kUnknown) continue;
    by_relation[triples[i].relation].push_back(i);
    by_category[categories[triples[i].relation]].push_back(i);
  }

  const Metrics plain = Evaluate(baseline, triples).overall;
  Json json = {{"baseline", ToJson(plain, std::ssize(triples))},
               {"beats_baseline", ClearlyBeats(Evaluate(ranks, triples).overall, plain)}};
  for (const auto& [category, members] : by_category)
    json["by_category"][category] = describe(members);
  for (const auto& [mirror, members] : by_mirror) json["by_mirror"][mirror] = describe(members);
  for (const auto& [relation, members] : by_relation) {
    Json row = {{"relation", labels.relations[relation]},
                {"name", labels.relation_names.OrEmpty(relation)},
                {"category", categories[relation]}};
    row.update(describe(members));
    json["by_relation"].push_back(std::move(row));
  }
  return json;
}

}  // namespace kgserve
