#include "trainer/fit.h"

#include <xxhash.h>

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/registry.h"
#include "trainer/calibrate.h"
#include "trainer/defaults.h"
#include "trainer/holdout.h"
#include "trainer/inherit.h"
#include "trainer/json.h"
#include "trainer/reranking.h"
#include "trainer/streams.h"
#include "trainer/whole_table.h"

namespace kgserve {
namespace {

// Each triple of a round's validation is ranked against every entity, so large graphs get fewer.
int64_t MostToValidate(int entities) { return std::clamp(2'000'000'000 / entities, 2'000, 20'000); }

// A tenth of a few triples, a twentieth of more.
int64_t HoldoutSize(int64_t triples, int entities) {
  const int64_t size = std::max(std::min<int64_t>(triples / 10, 1'000), triples / 20);
  return std::min({size, MostToValidate(entities), int64_t{10'000}});
}

// The steps of one fit, in the order that they are declared.
class Fitter {
 public:
  Fitter(FitInput& input, const Surroundings& surroundings)
      : input_(input),
        labels_(input.graph.labels),
        around_(surroundings),
        learned_(Index(FactsOf(input.from), FactsOf(input.generator))) {}

  absl::Status ChooseSettings() {
    Choices& choices = input_.choices;
    if (input_.generator) choices.try_emplace("sampling", "kbgan");
    if (input_.entailments) choices.try_emplace("entailment-weight", "0.001");
    GraphSize size = {labels_.entities.size(), labels_.relations.size(),
                      std::ssize(input_.graph.triples)};
    Choices inherited;
    if (input_.from) {
      KG_ASSIGN_OR_RETURN(inherited, InheritedChoices(*input_.from, choices));
      KG_ASSIGN_OR_RETURN(settings_, ResolveSettings(choices, size, inherited));
      continues_ = SameFormula(settings_.spec, input_.from->spec);
      if (continues_)
        size.fresh_share = static_cast<double>(CountUnseen()) / static_cast<double>(size.triples);
    }
    const Choices on_ranks =
        around_.cohort.alone() ? Choices() : Choices{{"candidates", "sampled"}};
    KG_ASSIGN_OR_RETURN(settings_, ResolveSettings(choices, size, Overlay(inherited, on_ranks)));
    choices = Overlay(choices, inherited);
    if (input_.freeze && !continues_)
      return InvalidArgument("--freeze needs --from a model of the same kind and shape");
    if (settings_.Samples(Sampling::kKbgan) != input_.generator.has_value()) {
      return InvalidArgument(
          "--sampling kbgan and --generator, a model trained on this graph, go together");
    }
    if (input_.generator &&
        TrainedFacts(*input_.generator, labels_).size() < input_.generator->train.size() / 2) {
      return InvalidArgument(
          "--generator was trained on another graph: most of its facts have labels that this one "
          "lacks");
    }
    if (settings_.entailment_weight > 0 && !input_.entailments)
      return InvalidArgument("--entailment-weight needs --entailments");
    if (!around_.cohort.alone() && !settings_.sampled())
      return InvalidArgument(
          "several ranks need --candidates sampled: the others touch every row at each step");
    if (size.entities < around_.cohort.part().count)
      return InvalidArgument("{} entities are too few for {} ranks", size.entities,
                             around_.cohort.part().count);
    KG_ASSIGN_OR_RETURN(model_, CreateModel(settings_.spec));
    return absl::OkStatus();
  }

  // A triple that training has seen, in this run or an earlier one, says nothing about prediction.
  absl::Status ChooseValidation() {
    const std::vector<Triple>& facts = input_.graph.triples;
    if (!input_.valid) {
      Holdout holdout = HoldOut(
          facts, labels_.entities.size(), labels_.relations.size(),
          HoldoutSize(CountUnseen(), labels_.entities.size()),
          [&](const Triple& fact) { return !learned_.Contains(fact); },
          RngFor(settings_, Stream::kHoldout));
      validation_ = std::move(holdout.held);
      kept_ = std::move(holdout.kept);
      if (validation_.empty()) {
        around_.progress.Note(
            learned_.size() > 0
                ? "an earlier model has seen every fact that could be spared, so nothing is "
                  "validated; give both runs a --valid file"
                : "no fact can be spared for validation, so training runs for a fixed length");
      }
      return absl::OkStatus();
    }

    const int64_t given = std::ssize(*input_.valid);
    std::erase_if(*input_.valid, [&](const Triple& t) {
      return std::binary_search(facts.begin(), facts.end(), t);
    });
    validation_ = *input_.valid;
    std::erase_if(validation_,
                  [&](const Triple& t) { return !t.HasUnknown() && learned_.Contains(t); });
    if (std::ranges::all_of(validation_, &Triple::HasUnknown)) {
      return InvalidArgument(
          "nothing to validate on: each validation triple is trained on too, or has a label that "
          "the training file lacks, as when its columns are in another order");
    }
    if (const int64_t seen = given - std::ssize(validation_); seen > 0) {
      around_.progress.Note(fmt::format(
          "{} validation triples are trained on too, and do not count", WithCommas(seen)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<FitResult> Train() {
    const std::vector<Triple>& facts = input_.valid ? input_.graph.triples : kept_;
    const FactIndex train = Index(facts);
    const FactIndex truth = Index(input_.graph.triples, input_.valid ? *input_.valid : validation_);
    KG_RETURN_IF_ERROR(around_.cohort.Agree(VetNegatives(truth, input_.negatives)));
    const FactIndex fresh = Index(continues_ ? Unseen(facts) : std::vector<Triple>());
    const FactIndex held = Index(input_.valid ? std::span<const Triple>() : validation_);
    kept_ = std::vector<Triple>();
    around_.progress.Note(fmt::format("training {} of dim {} on {} triples, validating on {}{}",
                                      settings_.spec.name, settings_.spec.dim,
                                      WithCommas(train.size()), WithCommas(std::ssize(validation_)),
                                      input_.valid ? "" : " held out"));

    std::vector<Triple> sample = validation_;
    RngFor(settings_, Stream::kValidation).Shuffle(sample);
    const std::vector<Triple> shuffled = sample;
    sample.resize(std::min(std::ssize(sample), MostToValidate(train.entities())));
    const WholeTable table = {*model_, settings_.spec.reciprocal, train.entities(), around_.cohort,
                              around_.pool};
    const auto calibrate = [&](const Weights& weights) {
      table.Show(weights, [&](const Scorer& scorer) {
        const CalibrationData data = {train, truth, shuffled, input_.negatives};
        calibration_ = Calibrate(scorer, data);
        if (settings_.evidence) evidence_ = FitEvidence(scorer, data, around_.pool);
      });
    };
    const auto evaluate = [&](const Weights& weights, std::span<const Triple> triples) {
      Evaluation evaluation;
      table.Show(weights,
                 [&](const Scorer& scorer) { evaluation = Evaluate(scorer, triples, truth); });
      around_.cohort.Broadcast(std::as_writable_bytes(std::span(&evaluation, 1)), 0);
      return evaluation;
    };
    KG_ASSIGN_OR_RETURN(
        TrainingRun::Result run,
        Run({.train = train,
             .validate = [&](const Weights& weights) { return evaluate(weights, sample); },
             .validation_triples = std::ssize(sample),
             .fresh = fresh.size() > 0 ? &fresh : nullptr,
             .freeze = input_.freeze,
             .held = held.size() > 0 ? &held : nullptr,
             .all = &truth,
             .study = calibrate}));
    // Only a validation file can be too large to use whole, and then the weights never see it.
    if (input_.valid && sample.size() < validation_.size())
      run.validation = evaluate(run.weights, validation_);
    const std::vector<Triple>& judged = input_.valid ? validation_ : sample;
    return Package(std::move(run), Evaluate(BaselineRanks(train, judged, truth), judged));
  }

 private:
  FactIndex Index(std::span<const Triple> facts, std::span<const Triple> more = {}) const {
    return {labels_.entities.size(), labels_.relations.size(), {facts, more}, around_.pool};
  }

  std::vector<Triple> FactsOf(const std::optional<ModelFile>& model) const {
    return model ? TrainedFacts(*model, labels_) : std::vector<Triple>();
  }

  int64_t CountUnseen() const {
    return std::ranges::count_if(input_.graph.triples,
                                 [&](const Triple& fact) { return !learned_.Contains(fact); });
  }

  std::vector<Triple> Unseen(std::span<const Triple> facts) const {
    std::vector<Triple> unseen;
    std::ranges::copy_if(facts, std::back_inserter(unseen),
                         [&](const Triple& fact) { return !learned_.Contains(fact); });
    return unseen;
  }

  absl::StatusOr<TrainingRun::Result> Run(const Curriculum& curriculum) {
    if (around_.checkpoint != nullptr)
      around_.checkpoint->Identify({HashOf(input_), ToJson(settings_)});
    Weights weights = InitialWeights(*model_, settings_, labels_.entities.size(),
                                     labels_.relations.size(), around_.pool, around_.cohort.part());
    Priors priors;
    if (input_.entailments) priors.entailments = *input_.entailments;
    if (input_.from) {
      priors.inheritance = Inherit(*input_.from, labels_, settings_.spec, weights);
      input_.from->weights = {};
    }
    Trainer trainer(*model_, settings_, curriculum.train, weights, around_.pool, std::move(priors),
                    around_.cohort);
    std::optional<Adversary> adversary;
    if (input_.generator)
      adversary.emplace(Adversary::Student{*model_, settings_, weights}, *input_.generator, labels_,
                        curriculum.train, around_.pool);
    return TrainingRun(settings_, curriculum, trainer, adversary ? &*adversary : nullptr, weights,
                       around_)
        .Run();
  }

  FitResult Package(TrainingRun::Result run, const Evaluation& baseline) {
    Json metrics = {{"epochs", run.epochs}, {"valid_triples", run.validation.triples}};
    if (run.validation.triples > 0) {
      metrics["valid_mrr"] = run.validation.overall.mrr;
      metrics["baseline_mrr"] = baseline.overall.mrr;
    }
    for (const auto [epochs, loss, mrr] : run.curve)
      metrics["curve"].push_back(
          {{"epochs", Rounded(epochs)}, {"loss", Rounded(loss)}, {"mrr", Rounded(mrr)}});
    if (input_.from) metrics["from_version"] = input_.from->version;
    std::vector<Triple> valid = input_.valid.value_or(std::vector<Triple>());
    std::erase_if(valid, [](const Triple& triple) { return triple.HasUnknown(); });
    FitResult result = {.file = {.spec = settings_.spec,
                                 .model = std::move(model_),
                                 .weights = std::move(run.weights),
                                 .labels = std::move(input_.graph.labels),
                                 .train = std::move(input_.graph.triples),
                                 .valid = std::move(valid),
                                 .calibration = std::move(calibration_),
                                 .settings = ToJson(settings_),
                                 .choices = nlohmann::json(input_.choices).dump()},
                        .stop = run.stop,
                        .validation = run.validation,
                        .baseline = baseline};
    if (evidence_) around_.progress.Note(std::move(*evidence_).MoveInto(result.file, metrics));
    result.file.metrics = metrics.dump();
    return result;
  }

  FitInput& input_;
  const Labels& labels_;
  const Surroundings& around_;
  const FactIndex learned_;  // What the models that this one builds on were trained on.
  Settings settings_;
  bool continues_ = false;
  std::unique_ptr<Model> model_;
  std::vector<Triple> validation_;
  Calibration calibration_;
  std::optional<FittedEvidence> evidence_;
  std::vector<Triple> kept_;  // The graph, less a held-out slice.
};

}  // namespace

std::string HashOf(const FitInput& input) {
  uint64_t hash = 0;
  const auto add = [&](const auto& values) {
    hash = XXH3_64bits_withSeed(values.data(), std::span(values).size_bytes(), hash);
  };
  for (const Vocabulary* labels : {&input.graph.labels.entities, &input.graph.labels.relations}) {
    add(labels->packed().text);
    add(labels->packed().offsets);
  }
  add(input.graph.triples);
  if (input.valid) add(*input.valid);
  for (const Entailment& rule : input.entailments.value_or(std::vector<Entailment>()))
    add(FormatEntailment(rule, input.graph.labels.relations));
  add(fmt::format("{} {} {}", input.from ? input.from->version : "", input.freeze,
                  input.generator ? input.generator->version : ""));
  return fmt::format("{:016x}", hash);
}

absl::StatusOr<FitResult> Fit(FitInput input, const Surroundings& surroundings) {
  Fitter fitter(input, surroundings);
  KG_RETURN_IF_ERROR(fitter.ChooseSettings());
  KG_RETURN_IF_ERROR(fitter.ChooseValidation());
  return fitter.Train();
}

}  // namespace kgserve
