#include "core/search/planner.h"

#include <algorithm>
#include <cmath>

namespace kgserve {
namespace {

// The figures are costs beside one product of two codes in a batch of exact searches.
constexpr double kFloatProduct = 5;
constexpr double kSketchRow = 40;  // To weigh an estimate, beyond its products.
constexpr double kFetchedValue = 48;
constexpr double kShortlistEntry = 3000;

double TermWork(Metric metric) {
  switch (metric) {
    case Metric::kDot:
    case Metric::kSquaredL2:
    case Metric::kL2:
      return 1;
    case Metric::kL1:
    case Metric::kModuli:
      return 5.5;
    case Metric::kTorusL1:
    case Metric::kTorusL2:
      return 8;
    default:
      return 20;
  }
}

}  // namespace

Planner::Planner(const ExactSearch& exact, const ApproximateSearch& approximate, const Index& index)
    : index_(index),
      lists_(approximate.lists()),
      exact_work_(ExactWork(exact.metric(), exact.rows().rows, exact.rows().cols)),
      fixed_work_(kFloatProduct * index.width() * index.query_map.cols() +
                  lists_ * (index.width() + kSketchRow)),
      list_work_(kShortlistEntry +
                 (index.width() + kSketchRow) * kPanelRows * approximate.panels() / lists_),
      rescore_work_(kShortlistEntry +
                    (kFetchedValue + TermWork(exact.metric())) * exact.rows().cols) {}

double Planner::ExactWork(Metric metric, int rows, int cols) {
  return (TermWork(metric) * cols + kSketchRow) * rows;
}

double Planner::Work(Effort effort, int64_t excluded) const {
  const int64_t lists = std::min<int64_t>(lists_, int64_t{effort.lists} + ExtraLists(excluded));
  return (fixed_work_ + list_work_ * static_cast<double>(lists) + rescore_work_ * effort.shortlist +
          kShortlistEntry * static_cast<double>(excluded)) /
         exact_work_;
}

int Planner::ExtraLists(int64_t excluded) const {
  return static_cast<int>(4 * excluded * lists_ / std::ssize(index_.list_of));
}

std::optional<Effort> Planner::Plan(const Question& question, const Filter& filter, int k,
                                    Search search, float scale) const {
  const auto band = std::ranges::lower_bound(kFittedK.begin(), kFittedK.end() - 1, k);
  const int cell =
      Cell{question.relation, question.side, static_cast<int>(band - kFittedK.begin())}.number();
  if (search == Search::kExact || filter.only ||
      (search == Search::kAuto && (k > *band || !index_.Pays(cell))))
    return std::nullopt;

  const double factor = double{scale} * std::max(1.0, static_cast<double>(k) / *band);
  const auto scaled = [&](double value, double most) {
    return static_cast<int>(std::min(std::ceil(value * factor), most));
  };
  const Effort& fitted = index_.efforts[cell];
  Effort effort = {
      scaled(fitted.lists, lists_),
      std::max(k, scaled(fitted.shortlist, static_cast<double>(index_.list_of.size())))};
  if (Work(effort, std::ssize(filter.excluded)) >= 1) return std::nullopt;
  effort.lists += ExtraLists(std::ssize(filter.excluded));
  return effort;
}

}  // namespace kgserve
