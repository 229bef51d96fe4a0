#ifndef KGSERVE_CORE_GRAPH_TRIPLE_H_
#define KGSERVE_CORE_GRAPH_TRIPLE_H_

#include <array>
#include <compare>
#include <cstdint>

namespace kgserve {

// Entities and relations are numbered from 0. This stands for a label that has no number.
inline constexpr int kUnknown = -1;

struct Triple {
  int32_t head;
  int32_t relation;
  int32_t tail;

  bool HasUnknown() const { return head == kUnknown || relation == kUnknown || tail == kUnknown; }
  auto operator<=>(const Triple&) const = default;
};

// The end of a triple that is asked for.
enum class Side : uint8_t { kTail, kHead };

inline constexpr std::array kSides = {Side::kTail, Side::kHead};

constexpr Side Opposite(Side side) { return side == Side::kTail ? Side::kHead : Side::kTail; }

// (anchor, relation, ?) or (?, relation, anchor).
struct Question {
  int32_t anchor;
  int32_t relation;
  Side side;

  bool operator==(const Question&) const = default;
};

constexpr int AnswerOf(const Triple& triple, Side side) {
  return side == Side::kTail ? triple.tail : triple.head;
}

constexpr Triple Completed(const Question& question, int answer) {
  return question.side == Side::kTail ? Triple{question.anchor, question.relation, answer}
                                      : Triple{answer, question.relation, question.anchor};
}

constexpr Question QuestionOf(const Triple& triple, Side side) {
  return {AnswerOf(triple, Opposite(side)), triple.relation, side};
}

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_TRIPLE_H_
