#ifndef KGSERVE_CORE_GRAPH_PATH_H_
#define KGSERVE_CORE_GRAPH_PATH_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/graph/triple.h"

namespace kgserve {

// A way is a relation as it leaves an entity: an even one from head to tail, and the odd one after
// it back. It is also the kind of a question.
constexpr int WayOf(int relation, Side side) { return 2 * relation + static_cast<int>(side); }
constexpr int WayOf(const Question& question) { return WayOf(question.relation, question.side); }
constexpr int Reversed(int way) { return way ^ 1; }
constexpr Question Along(int way, int anchor) {
  return {anchor, way / 2, static_cast<Side>(way % 2)};
}

// Some ways, to be taken one after another.
struct Path {
  static constexpr int kLongest = 5;

  int length() const { return static_cast<int>(std::ranges::find(ways, kUnknown) - ways.begin()); }
  Path Backwards() const {
    Path back;
    for (int i = 0, steps = length(); i < steps; ++i) back.ways[i] = Reversed(ways[steps - 1 - i]);
    return back;
  }
  auto operator<=>(const Path&) const = default;

  std::array<int32_t, kLongest> ways = {kUnknown, kUnknown, kUnknown, kUnknown, kUnknown};
};

// What `path` leads to from an entity is likely to be an answer along `conclusion`.
struct PathRule {
  // Smoothed, so that a rule which was seldom tested is not trusted.
  float Confidence() const {
    return static_cast<float>(support) / (static_cast<float>(tested) + 5);
  }
  auto operator<=>(const PathRule&) const = default;

  int32_t conclusion;
  Path path;
  // From a sample of the entities that have such an answer: the entities that the path led to, and
  // how many of those were answers.
  int32_t tested = 0;
  int32_t support = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_PATH_H_
