#include "trainer/settings.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/models/registry.h"
#include "fmt/format.h"

namespace kgserve {
namespace {

template <typename T>
auto& Member(auto& settings, T Settings::*member) {
  return settings.*member;
}
template <typename T>
auto& Member(auto& settings, T ModelSpec::*member) {
  return settings.spec.*member;
}

template <typename T, typename Owner>
SettingField Number(std::string_view key, T Owner::*member, std::type_identity_t<T> least,
                    std::type_identity_t<T> most, std::string help) {
  constexpr bool kWhole = std::is_integral_v<T>;
  const auto parse = [=](const std::string& text, Settings& settings) {
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || !(value >= least && value <= most)) {
      return InvalidArgument("want a {}number from {} to {}", kWhole ? "whole " : "", least, most);
    }
    Member(settings, member) = value;
    return absl::OkStatus();
  };
  return {key, std::move(help), kWhole ? "N" : "X", parse, [=](const Settings& settings) {
            return static_cast<std::conditional_t<kWhole, int64_t, T>>(Member(settings, member));
          }};
}

// `names` are in the order of the values.
template <typename T, typename Owner>
SettingField OneOf(std::string_view key, T Owner::*member, const std::vector<std::string>& names,
                   std::string help) {
  const auto parse = [=](const std::string& text, Settings& settings) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) return InvalidArgument("want one of {}", fmt::join(names, ", "));
    if constexpr (std::is_same_v<T, std::string>) {
      Member(settings, member) = text;
    } else {
      Member(settings, member) = static_cast<T>(found - names.begin());
    }
    return absl::OkStatus();
  };
  return {key, std::move(help), fmt::format("{}", fmt::join(names, "|")), parse,
          [=](const Settings& settings) -> SettingField::Value {
            if constexpr (std::is_enum_v<T>) {
              return names[static_cast<int>(Member(settings, member))];
            } else {
              return Member(settings, member);
            }
          }};
}

template <typename Owner>
SettingField Switch(std::string_view key, bool Owner::*member, std::string help) {
  return OneOf(key, member, {"false", "true"}, std::move(help));
}

using Condition = SettingField::Condition;

SettingField If(const Condition& condition, SettingField field) {
  field.needs = condition;
  return field;
}

constexpr Condition kSampled = {[](const Settings& s) { return s.sampled(); },
                                "--candidates sampled"};
constexpr Condition kByTriple = {
    [](const Settings& s) { return s.candidates != Candidates::kKVsAll; },
    "--candidates 1vsall or sampled"};
constexpr Condition kAdversarial = {
    [](const Settings& s) { return s.Samples(Sampling::kSelfAdversarial); },
    "--sampling self-adversarial"};
constexpr Condition kNoSoftmax = {[](const Settings& s) { return s.loss != Loss::kCrossEntropy; },
                                  "a --loss other than cross-entropy"};
constexpr Condition kLabelsAll = {[](const Settings& s) { return !s.sampled() && s.FitsLabels(); },
                                  "a label for every entity: --candidates 1vsall or kvsall, and a "
                                  "cross-entropy or squared error"};
constexpr Condition kPenalized = {[](const Settings& s) { return s.penalty != Penalty::kNone; },
                                  "a --penalty"};
constexpr Condition kPowerPenalty = {
    [](const Settings& s) { return s.penalty != Penalty::kNone && s.penalty != Penalty::kDura; },
    "--penalty l1, l2, l3 or n3"};
constexpr Condition kSampledSoftmax = {
    [](const Settings& s) { return s.sampled() && s.loss == Loss::kCrossEntropy; },
    "--candidates sampled and --loss cross-entropy"};
constexpr Condition kScaledInit = {
    [](const Settings& s) { return s.init == Init::kNormal || s.init == Init::kUniform; },
    "--init normal or uniform"};

constexpr int kMany = 1'000'000;
constexpr float kMostDropout = 0.95F;

std::vector<std::string> DistanceNames() {
  std::set<std::string> names;
  for (const ModelKind& kind : ModelKinds()) {
    for (const std::string_view name : kind.distances) names.emplace(name);
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::vector<std::string> ModelNames() {
  std::vector<std::string> names;
  for (const ModelKind& kind : ModelKinds()) names.emplace_back(kind.name);
  return names;
}

}  // namespace

std::span<const SettingField> SettingFields() {
  using S = Settings;
  static const std::vector<SettingField> kFields = {
      OneOf("model", &ModelSpec::name, ModelNames(), "The scoring function; complex unless told"),
      Number("dim", &ModelSpec::dim, 1, kMany, "Values an entity; complex ones in complex models"),
      Number("relation-dim", &ModelSpec::relation_dim, 0, kMany,
             "Values a relation, in models where that is free"),
      OneOf("distance", &ModelSpec::distance, DistanceNames(), "For models that come with several"),
      Switch("reciprocal", &ModelSpec::reciprocal,
             "Learn a second row for each relation, for head queries"),
      Number("input-dropout", &ModelSpec::input_dropout, 0, kMostDropout, "On a network's input"),
      Number("hidden-dropout", &ModelSpec::hidden_dropout, 0, kMostDropout, "Inside a network"),
      Number("output-dropout", &ModelSpec::output_dropout, 0, kMostDropout,
             "On a network's output"),

      OneOf("candidates", &S::candidates, {"1vsall", "kvsall", "sampled"},
            "Score each triple or each question against all entities, or against a sample"),
      If(kSampled, OneOf("sampling", &S::sampling,
                         {"uniform", "degree", "bernoulli", "self-adversarial", "kbgan"},
                         "How negatives are chosen and weighted")),
      If(kSampled, Number("negatives", &S::negatives, 1, kMany, "Entities in a sample")),
      If(kSampledSoftmax,
         Number(
             "near-negatives", &S::near_negatives, 0, 1000,
             "Also score each question against its own entity and neighbours, this many in all")),
      Number("share", &S::share, 0, kMany,
             "Examples that share their candidates; 0 for the whole batch"),
      If(kByTriple, Number("group", &S::group, 1, kMany,
                           "Most answers to one question that form one example")),
      If(kAdversarial, Number("temperature", &S::temperature, 0, 100,
                              "How much harder negatives count for more")),

      OneOf(
          "loss", &S::loss,
          {"cross-entropy", "binary-cross-entropy", "squared-error", "margin", "self-adversarial"},
          "What training minimises"),
      If(kNoSoftmax, Number("margin", &S::margin, 0, kMany,
                            "The margin loss's gap; other losses add it to scores")),
      If(kLabelsAll, Number("smoothing", &S::smoothing, 0, 0.99F, "Label smoothing")),
      Switch("subsampling", &S::subsampling, "Give the triples of crowded questions less weight"),
      Number("relation-prediction", &S::relation_prediction, 0, kMany,
             "Weight of a loss for guessing each triple's relation"),

      OneOf("penalty", &S::penalty, {"none", "l1", "l2", "l3", "n3", "dura"},
            "On the size of rows"),
      If(kPenalized,
         Number("penalty-weight", &S::penalty_weight, 0, kMany, "Its weight beside the loss")),
      If(kPowerPenalty, Number("relation-penalty-weight", &S::relation_penalty_weight, 0, kMany,
                               "The same for relations, if it differs")),
      If(kPowerPenalty, OneOf("penalty-weighting", &S::penalty_weighting, {"frequency", "plain"},
                              "Count the rows of each triple, or every row at each step")),
      Number("entity-dropout", &S::entity_dropout, 0, kMostDropout,
             "On entity rows, candidates included"),
      Number("relation-dropout", &S::relation_dropout, 0, kMostDropout, "On relation rows"),
      OneOf("constraint", &S::constraint, {"none", "unit-ball", "unit-sphere", "non-negative"},
            "On entity rows, after each step"),
      Number("entailment-weight", &S::entailment_weight, 0, kMany, "Of the rules in --entailments"),

      OneOf("optimizer", &S::optimizer, {"sgd", "adagrad", "adam"}, "The update rule"),
      Number("learning-rate", &S::learning_rate, 0, 1e30F, "The size of a step"),
      Number("warmup", &S::warmup, 0, kMany, "Steps over which the rate first rises from zero"),
      Number("decay", &S::decay, 0.01F, 1, "Multiplies the rate after each epoch"),
      Number("plateau-decay", &S::plateau_decay, 0.01F, 1,
             "Multiplies the rate after each round without a gain"),
      OneOf("init", &S::init, {"normal", "uniform", "xavier-normal", "xavier-uniform"},
            "How rows are first filled"),
      If(kScaledInit, Number("init-scale", &S::init_scale, 1e-9F, 100,
                             "The standard deviation of that, or its bound if uniform")),
      Number("batch-size", &S::batch_size, 1, kMany, "Examples a step"),
      Number("averaging", &S::averaging, 0, 100,
             "Keep a moving average of the weights over this many rounds; 0 for none"),
      Switch("bfloat16", &S::bfloat16, "Multiply in bf16 if the CPU is fast at it"),

      Switch("evidence", &S::evidence,
             "Mine rules and fit a ranker, for re-ranking and explanations"),

      Number("epochs", &S::epochs, 1, kMany, "Most passes over the triples"),
      Number("patience", &S::patience, 1, kMany, "Rounds without a gain in validation to stop at"),
      Number("max-time", &S::max_time, 0, 1e9F, "Seconds to train for at most; 0 for no limit"),
      Number("seed", &S::seed, 0, std::numeric_limits<int64_t>::max(), "Of every random choice"),
  };
  return kFields;
}

absl::Status Apply(const Choices& choices, Settings& settings) {
  for (const auto& [key, text] : choices) {
    const auto field = std::ranges::find(SettingFields(), key, &SettingField::key);
    if (field == SettingFields().end())
      return InvalidArgument("there is no setting {}", Quoted(key));
    KG_RETURN_IF_ERROR(
        WithContext(fmt::format("--{} {}", key, Quoted(text)), field->parse(text, settings)));
  }
  return absl::OkStatus();
}

std::string ToJson(const Settings& settings) {
  // With f32 numbers, 0.1 prints as 0.1.
  nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t,
                       float>
      json;
  for (const SettingField& field : SettingFields()) {
    const SettingField::Value value = field.get(settings);
    if (!field.needs.holds(settings) || value == SettingField::Value(std::string())) continue;
    std::visit([&](const auto& held) { json[std::string(field.key)] = held; }, value);
  }
  return json.dump();
}

Choices ChoicesFromJson(const std::string& json) {
  Choices choices;
  const auto object = nlohmann::json::parse(json);
  for (const auto& [key, value] : object.items())
    choices[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return choices;
}

}  // namespace kgserve
