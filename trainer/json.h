#ifndef KGSERVE_TRAINER_JSON_H_
#define KGSERVE_TRAINER_JSON_H_

#include <cmath>
#include <nlohmann/json.hpp>

namespace kgserve {

using Json = nlohmann::ordered_json;

inline double Rounded(double value) { return std::round(value * 1e4) / 1e4; }

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_JSON_H_
