#include "trainer/search_space.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/status.h"

namespace kgserve {
namespace {

// Empty text leaves a setting to its default. A choice that is listed twice is tried twice as
// often.
struct Axis {
  const char* key;
  std::vector<std::string> choices;
  std::function<std::string(double, const Settings&)> number = nullptr;
};

double Geometric(double at, double least, double most) {
  return least * std::pow(most / least, at);
}
std::string Text(double value) { return fmt::format("{:.2g}", value); }

const std::vector<Axis>& AllAxes() {
  using S = const Settings&;
  static const std::vector<Axis> axes = {
      {"model", {"complex", "complex", "complex", "distmult", "rescal", "tucker", "rotate"}},
      {"loss",
       {"cross-entropy", "cross-entropy", "cross-entropy", "binary-cross-entropy",
        "self-adversarial"}},
      {"candidates", {"", "", "kvsall", "sampled"}},
      {"penalty", {"n3", "n3", "dura", "l2", "none"}},
      {"optimizer", {"adagrad", "adagrad", "adam"}},
      {"dim",
       {},
       [](double at, S s) {
         return std::to_string(32 * std::lround(s.spec.dim * Geometric(at, 0.5, 4) / 32));
       }},
      {"learning-rate",
       {},
       [](double at, S s) { return Text(s.learning_rate * Geometric(at, 0.08, 2)); }},
      {"penalty-weight",
       {},
       [](double at, S s) { return Text(s.penalty_weight * Geometric(at, 0.15, 6)); }},
      {"relation-prediction",
       {},
       [](double at, S) { return at < 0.3 ? "" : Text(Geometric((at - 0.3) / 0.7, 0.03, 4)); }},
      {"entity-dropout", {}, [](double at, S) { return at < 0.5 ? "" : Text(at - 0.5); }},
      {"batch-size",
       {},
       [](double at, S s) {
         return std::to_string(16 * std::lround(s.batch_size * Geometric(at, 0.5, 3) / 16));
       }},
  };
  return axes;
}

}  // namespace

std::vector<int> SearchSpace::Axes() {
  std::vector<int> sizes;
  for (const Axis& axis : AllAxes()) sizes.push_back(static_cast<int>(axis.choices.size()));
  return sizes;
}

absl::StatusOr<Choices> SearchSpace::At(std::span<double> point) const {
  Choices choices = fixed_;
  KG_ASSIGN_OR_RETURN(Settings settings, ResolveSettings(choices, graph_));
  for (size_t i = 0; i < point.size(); ++i) {
    const auto& [key, options, number] = AllAxes()[i];
    const auto count = static_cast<double>(options.size());
    Choices tried = choices;
    const std::string text =
        number ? number(point[i], settings)
               : options[static_cast<size_t>(std::min(point[i] * count, count - 1))];
    if (!text.empty()) tried.try_emplace(key, text);
    const absl::StatusOr<Settings> resolved = ResolveSettings(tried, graph_);
    if (fixed_.contains(key) || (number && !resolved.ok())) {
      point[i] = 0.5;
      continue;
    }
    KG_ASSIGN_OR_RETURN(settings, resolved);
    choices = std::move(tried);
    if (!number)
      point[i] =
          (static_cast<double>(std::ranges::find(options, text) - options.begin()) + 0.5) / count;
  }
  return choices;
}

}  // namespace kgserve
