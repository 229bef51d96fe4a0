#include "trainer/settings.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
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

std::vector<std::string> ModelNames() {
  std::vector<std::string> names;
  for (const ModelKind& kind : ModelKinds()) names.emplace_back(kind.name);
  return names;
}

}  // namespace

std::span<const SettingField> SettingFields() {
  using S = Settings;
  constexpr int kMany = 1'000'000;
  static const std::vector<SettingField> kFields = {
      OneOf("model", &ModelSpec::name, ModelNames(), "The scoring function; complex unless told"),
      Number("dim", &ModelSpec::dim, 1, kMany, "Values an entity; complex ones in complex models"),
      Number("relation-dim", &ModelSpec::relation_dim, 0, kMany, "Values a relation, if not dim"),
      OneOf("reciprocal", &ModelSpec::reciprocal, {"false", "true"},
            "Learn a second row for each relation, for head queries"),
      Number("input-dropout", &ModelSpec::input_dropout, 0, 0.95F, "On the encoder's input"),
      Number("hidden-dropout", &ModelSpec::hidden_dropout, 0, 0.95F, "Inside the encoder"),
      Number("output-dropout", &ModelSpec::output_dropout, 0, 0.95F, "On the encoder's output"),

      OneOf("candidates", &S::candidates, {"1vsall", "sampled"},
            "Score each answer against all entities, or against a sample"),
      Number("negatives", &S::negatives, 1, kMany, "Entities in a sample"),
      Number("share", &S::share, 0, kMany, "Examples that share a sample; 0 for the whole batch"),
      Number("group", &S::group, 1, kMany, "Most answers to one question that form one example"),

      OneOf("loss", &S::loss, {"cross-entropy", "self-adversarial"}, "What training minimises"),
      Number("margin", &S::margin, 0, kMany, "Added to scores by the self-adversarial loss"),
      Number("temperature", &S::temperature, 0, 100, "How much harder negatives count for more"),
      OneOf("penalty", &S::penalty, {"none", "l2", "n3"}, "On the rows of each triple"),
      Number("penalty-weight", &S::penalty_weight, 0, kMany, "Its weight beside the loss"),

      OneOf("optimizer", &S::optimizer, {"sgd", "adagrad", "adam"}, "The update rule"),
      Number("learning-rate", &S::learning_rate, 0, 1e30F, "The size of a step"),
      Number("init-scale", &S::init_scale, 1e-9F, 100, "Standard deviation of the first weights"),
      Number("batch-size", &S::batch_size, 1, kMany, "Examples a step"),
      Number("averaging", &S::averaging, 0, 100,
             "Keep a moving average of the weights over this many rounds; 0 for none"),
      OneOf("bfloat16", &S::bfloat16, {"false", "true"},
            "Multiply in bf16 if the CPU is fast at it"),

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
    std::visit([&](const auto& value) { json[std::string(field.key)] = value; },
               field.get(settings));
  }
  return json.dump();
}

}  // namespace kgserve
