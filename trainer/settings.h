// Everything that decides a training run. Each setting is declared once, in SettingFields(), which
// gives it its flag, its help, its range and its place in the model file.

#ifndef KGSERVE_TRAINER_SETTINGS_H_
#define KGSERVE_TRAINER_SETTINGS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/status.h"
#include "core/models/model.h"

namespace kgserve {

enum class Candidates { kOneVsAll, kSampled };
enum class Loss { kCrossEntropy, kSelfAdversarial };
enum class Penalty { kNone, kL2, kN3 };
enum class Optimizer { kSgd, kAdagrad, kAdam };

struct Settings {
  ModelSpec spec = {.name = "complex", .dim = 128, .reciprocal = true};

  Candidates candidates = Candidates::kOneVsAll;
  int negatives = 256;
  int share = 0;
  int group = 1;

  Loss loss = Loss::kCrossEntropy;
  float margin = 9;
  float temperature = 1;
  Penalty penalty = Penalty::kN3;
  float penalty_weight = 0.05F;

  Optimizer optimizer = Optimizer::kAdagrad;
  float learning_rate = 0.1F;
  float init_scale = 1e-3F;
  int batch_size = 512;
  float averaging = 1;
  bool bfloat16 = true;

  int epochs = 1000;
  int patience = 3;
  float max_time = 0;
  int64_t seed = 0;
};

struct SettingField {
  using Value = std::variant<bool, int64_t, float, std::string>;

  std::string_view key;
  std::string help;
  std::string form;  // What a value looks like, for the help.
  std::function<absl::Status(const std::string& text, Settings&)> parse;
  std::function<Value(const Settings&)> get;
};

std::span<const SettingField> SettingFields();

// Settings as people write them: text by key.
using Choices = std::map<std::string, std::string, std::less<>>;

// INVALID_ARGUMENT for an unknown key or a value out of range.
absl::Status Apply(const Choices& choices, Settings& settings);

// A JSON object, by key.
std::string ToJson(const Settings& settings);

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_SETTINGS_H_
