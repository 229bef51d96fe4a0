// Everything that decides a training run. Each setting is declared once, in SettingFields(), which
// gives it its flag, its key in a config file, its help, its range and its place in the model file.

#ifndef KGSERVE_TRAINER_SETTINGS_H_
#define KGSERVE_TRAINER_SETTINGS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "core/models/model.h"

namespace kgserve {

enum class Candidates { kOneVsAll, kKVsAll, kSampled };
enum class Sampling { kUniform, kDegree, kBernoulli, kSelfAdversarial, kKbgan };
enum class Loss { kCrossEntropy, kBinary, kSquared, kMargin, kSelfAdversarial };
enum class Penalty { kNone, kL1, kL2, kL3, kN3, kDura };
enum class PenaltyWeighting { kFrequency, kPlain };
enum class Constraint { kNone, kUnitBall, kUnitSphere, kNonNegative };
enum class Optimizer { kSgd, kAdagrad, kAdam };
enum class Init { kNormal, kUniform, kXavierNormal, kXavierUniform };

struct Settings {
  ModelSpec spec = {.name = "complex", .dim = 128, .reciprocal = true};

  Candidates candidates = Candidates::kOneVsAll;
  Sampling sampling = Sampling::kUniform;
  int negatives = 256;
  int near_negatives = 0;
  int share = 0;
  int group = 1;

  Loss loss = Loss::kCrossEntropy;
  float margin = 0;
  float temperature = 1;
  float smoothing = 0;
  bool subsampling = false;
  float relation_prediction = 0;

  Penalty penalty = Penalty::kNone;
  PenaltyWeighting penalty_weighting = PenaltyWeighting::kFrequency;
  float penalty_weight = 0;
  float relation_penalty_weight = 0;
  float entity_dropout = 0;
  float relation_dropout = 0;
  Constraint constraint = Constraint::kNone;
  float entailment_weight = 0;

  Optimizer optimizer = Optimizer::kAdagrad;
  float learning_rate = 0.1F;
  int warmup = 0;
  float decay = 1;
  float plateau_decay = 1;
  Init init = Init::kNormal;
  float init_scale = 1e-3F;
  int batch_size = 512;
  float averaging = 1;
  bool bfloat16 = true;

  bool evidence = true;

  int epochs = 1000;
  int patience = 3;
  float max_time = 0;
  int64_t seed = 0;

  bool sampled() const { return candidates == Candidates::kSampled; }
  bool Samples(Sampling way) const { return sampled() && sampling == way; }
  // Whether the loss fits each score to a label, rather than setting answers against negatives.
  bool FitsLabels() const { return loss != Loss::kMargin && loss != Loss::kSelfAdversarial; }
};

struct SettingField {
  using Value = std::variant<bool, int64_t, float, std::string>;

  // When a setting has any effect.
  struct Condition {
    bool (*holds)(const Settings&) = [](const Settings&) { return true; };
    std::string_view description = {};
  };

  std::string_view key;
  std::string help;
  std::string form;  // What a value looks like, for the help.
  std::function<absl::Status(const std::string& text, Settings&)> parse;
  std::function<Value(const Settings&)> get;
  Condition needs = {};
};

std::span<const SettingField> SettingFields();

// Settings as people write them: text by key.
using Choices = std::map<std::string, std::string, std::less<>>;

// INVALID_ARGUMENT for an unknown key or a value out of range.
absl::Status Apply(const Choices& choices, Settings& settings);

// The settings that have an effect, as a JSON object; and back.
std::string ToJson(const Settings& settings);
Choices ChoicesFromJson(const std::string& json);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SETTINGS_H_
