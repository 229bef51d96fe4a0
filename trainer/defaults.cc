// The figures here, and in the models' recipes, were chosen on the validation splits of public
// graphs.

#include "trainer/defaults.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "core/base/status.h"
#include "core/models/registry.h"
#include "trainer/negatives.h"

namespace kgserve {
namespace {

// In entities.
constexpr int kSmallGraph = 5'000;
constexpr int kHugeGraph = 200'000;

Choices ParseRecipe(std::string_view recipe) {
  Choices choices;
  std::istringstream words{std::string(recipe)};
  for (std::string key, value; std::getline(words >> std::ws, key, '=') >> value;)
    choices[key] = value;
  return choices;
}

// Fills in each setting that nobody chose, from the graph and from the settings before it.
class Defaults {
 public:
  Defaults(const Choices& chosen, const ModelKind& kind, const GraphSize& graph, Settings& settings)
      : chosen_(chosen),
        kind_(kind),
        graph_(graph),
        small_(graph.entities < kSmallGraph),
        s_(settings) {}

  void ForSpec() {
    Set("dim", s_.spec.dim, small_ || graph_.entities > kHugeGraph ? 128 : 256);
    Set("relation-dim", s_.spec.relation_dim, kind_.Has(kRelationDim) ? s_.spec.dim : 0);
    Set("distance", s_.spec.distance, kind_.distances[0]);
    Set("reciprocal", s_.spec.reciprocal, kind_.Has(kBilinear) || kind_.Has(kNetwork));
  }

  void ForObjective(const Model& model) {
    const bool by_product = ScoresByProduct(model);
    const bool kbgan = s_.sampling == Sampling::kKbgan;
    if (kbgan) Set("loss", s_.loss, Loss::kMargin);
    if (s_.sampling == Sampling::kSelfAdversarial) Set("loss", s_.loss, Loss::kSelfAdversarial);
    const bool softmax = s_.loss == Loss::kCrossEntropy;
    const bool sample = !small_ || !by_product || !softmax || chosen_.contains("negatives") ||
                        chosen_.contains("sampling");
    if (sample && s_.smoothing == 0) Set("candidates", s_.candidates, Candidates::kSampled);
    if (softmax) Set("sampling", s_.sampling, Sampling::kDegree);
    if (s_.loss == Loss::kSelfAdversarial) Set("sampling", s_.sampling, Sampling::kSelfAdversarial);
    Set("negatives", s_.negatives, kbgan ? 20 : (by_product && softmax ? 2048 : 256));
    Set("share", s_.share, kbgan ? 1 : (by_product ? 0 : 64));
    Set("group", s_.group, !kbgan && (softmax || (s_.FitsLabels() && !s_.sampled())) ? 16 : 1);
    // A distance is never above zero, so it needs an offset before it can say "true".
    if (s_.loss == Loss::kMargin) Set("margin", s_.margin, by_product ? 1 : 3);
    if (s_.loss != Loss::kMargin) Set("margin", s_.margin, by_product ? 0 : 6);
  }

  void ForOptimizer(Metric metric) {
    const bool bilinear = kind_.Has(kBilinear);
    Set("penalty", s_.penalty, bilinear ? Penalty::kN3 : Penalty::kNone);
    Set("penalty-weight", s_.penalty_weight, PenaltyWeight());
    Set("relation-penalty-weight", s_.relation_penalty_weight, s_.penalty_weight);
    Set("optimizer", s_.optimizer, bilinear ? Optimizer::kAdagrad : Optimizer::kAdam);
    Set("batch-size", s_.batch_size,
        std::clamp<uint64_t>(std::bit_floor<uint64_t>(graph_.triples / 32), 32, 512));
    // The loss is a mean over the batch, and only plain SGD feels that. Under a root, values have
    // further to go for the same change in score.
    const double adam_rate = metric == Metric::kL2 ? 0.015 : 0.003;
    Set("learning-rate", s_.learning_rate,
        std::array{0.03 * s_.batch_size, 0.3, adam_rate}[static_cast<int>(s_.optimizer)]);
    Set("init-scale", s_.init_scale, bilinear && s_.optimizer == Optimizer::kAdagrad ? 1e-3 : 0.05);
    // Adagrad's first step moves every weight by the whole rate, which throws a matrix far off, and
    // its sums never forget the gradients that follow. A continued run has few steps to spare.
    if (bilinear && kind_.Has(kMatrices) && s_.optimizer == Optimizer::kAdagrad &&
        !graph_.fresh_share)
      Set("warmup", s_.warmup, std::min<uint64_t>(200, 4 * graph_.triples / s_.batch_size));
    // A small validation set is noisy, and a small graph's rounds are cheap.
    Set("patience", s_.patience, small_ ? 10 : 3);
    if (graph_.fresh_share && !small_)
      Set("epochs", s_.epochs, std::max(2.0, 20 * *graph_.fresh_share));
  }

 private:
  template <typename T>
  void Set(std::string_view key, T& field, const auto& value) const {
    if (!chosen_.contains(key)) field = static_cast<T>(value);
  }

  float PenaltyWeight() const {
    // The fewer facts an entity has, the more its vector needs holding back.
    const int64_t facts_each = graph_.triples / graph_.entities;
    float weight = facts_each < 5 ? 0.08F : (facts_each >= 25 || small_ ? 0.01F : 0.05F);
    // That suits N3 and DURA against a softmax. Other losses pull more gently, and other penalties
    // harder.
    if (s_.loss != Loss::kCrossEntropy || !kind_.Has(kBilinear)) weight /= 20;
    if (s_.penalty == Penalty::kL1 || s_.penalty == Penalty::kL2)
      weight /= s_.penalty == Penalty::kL1 ? 100 : 5;
    return s_.penalty_weighting == PenaltyWeighting::kPlain
               ? weight / static_cast<float>(graph_.entities)
               : weight;
  }

  const Choices& chosen_;
  const ModelKind& kind_;
  const GraphSize& graph_;
  const bool small_;
  Settings& s_;
};

absl::Status CheckCombination(const Choices& choices, const ModelKind& kind, const Layout& layout,
                              const Settings& s) {
  const Metric metric = layout.metric;
  for (const SettingField& field : SettingFields()) {
    if (choices.contains(field.key) && !field.needs.holds(s)) {
      return InvalidArgument("--{} has no effect here: it needs {}", field.key,
                             field.needs.description);
    }
  }
  const bool softmax = s.loss == Loss::kCrossEntropy;
  const std::initializer_list<std::pair<bool, std::string_view>> faults = {
      {s.Samples(Sampling::kDegree) && !softmax,
       "--sampling degree needs --loss cross-entropy, which corrects for it"},
      {s.Samples(Sampling::kSelfAdversarial) && softmax,
       "--sampling self-adversarial needs another --loss: cross-entropy already weights negatives "
       "by a softmax"},
      {s.Samples(Sampling::kKbgan) && (s.share != 1 || s.group != 1),
       "--sampling kbgan picks a negative for each triple, so --share and --group must be 1"},
      {s.penalty == Penalty::kDura && metric != Metric::kDot,
       "--penalty dura needs a model that scores by a dot product"},
      {s.relation_prediction > 0 && !kind.Has(kBilinear),
       "--relation-prediction needs a bilinear model, which can score all relations at once"},
      {s.entailment_weight > 0 && !kind.Has(kConjugates), "entailments need --model complex"},
      {IsCurved(metric) &&
           (s.constraint != Constraint::kNone || s.entity_dropout > 0 || s.relation_dropout > 0),
       "this model's rows hold angles or variances, which --constraint and dropout would destroy"},
      {layout.relation_rate != 1 && s.relation_dropout > 0,
       "this model's relations are angles, which --relation-dropout would destroy"},
  };
  for (const auto& [present, reason] : faults) {
    if (present) return InvalidArgument("{}", reason);
  }
  return absl::OkStatus();
}

}  // namespace

Choices Overlay(Choices choices, Choices base) {
  for (const auto& [choice, figure] : {std::pair("optimizer", "learning-rate"),
                                       {"loss", "margin"},
                                       {"loss", "sampling"},
                                       {"penalty", "penalty-weight"},
                                       {"penalty", "relation-penalty-weight"}}) {
    if (choices.contains(choice) && choices[choice] != (base.contains(choice) ? base[choice] : ""))
      base.erase(figure);
  }
  choices.merge(base);
  return choices;
}

absl::StatusOr<Settings> ResolveSettings(const Choices& choices, const GraphSize& graph,
                                         const Choices& inherited) {
  Settings settings;
  Choices chosen = Overlay(choices, inherited);
  KG_RETURN_IF_ERROR(Apply(chosen, settings));
  KG_ASSIGN_OR_RETURN(const ModelKind* kind, FindModelKind(settings.spec.name));

  Choices recipe = ParseRecipe(kind->recipe);
  // These imply a loss of their own.
  if (settings.sampling == Sampling::kKbgan || settings.sampling == Sampling::kDegree ||
      settings.smoothing > 0)
    recipe.erase("loss");
  chosen = Overlay(chosen, recipe);
  KG_RETURN_IF_ERROR(Apply(chosen, settings));

  Defaults defaults(chosen, *kind, graph, settings);
  defaults.ForSpec();
  KG_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(settings.spec));
  defaults.ForObjective(*model);
  defaults.ForOptimizer(model->layout().metric);
  KG_RETURN_IF_ERROR(CheckCombination(choices, *kind, model->layout(), settings));
  return settings;
}

}  // namespace kgserve
