#ifndef KGSERVE_TRAINER_LEARNING_CURVE_H_
#define KGSERVE_TRAINER_LEARNING_CURVE_H_

#include <array>
#include <cstdint>
#include <vector>

namespace kgserve {

// Evenly spread rounds of a run of any length, and its last. Plain data, so a checkpoint can hold
// it.
class LearningCurve {
 public:
  struct Point {
    double epochs;
    double loss;
    double mrr;
  };

  void Add(const Point& point) {
    if (rounds_ / stride_ == kRoom) {
      for (int i = 0; i < kRoom / 2; ++i) points_[i] = points_[2 * i + 1];
      stride_ *= 2;
    }
    points_[rounds_++ / stride_] = point;
  }

  std::vector<Point> points() const {
    return {points_.begin(), points_.begin() + (rounds_ + stride_ - 1) / stride_};
  }

 private:
  static constexpr int kRoom = 64;

  std::array<Point, kRoom> points_ = {};
  int64_t rounds_ = 0;
  int64_t stride_ = 1;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_LEARNING_CURVE_H_
