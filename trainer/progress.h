#ifndef KGSERVE_TRAINER_PROGRESS_H_
#define KGSERVE_TRAINER_PROGRESS_H_

#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "core/base/stopwatch.h"

namespace kgserve {

// Tells the user how training goes: with a bar on a terminal, and with plain lines elsewhere.
class Progress {
 public:
  struct State {
    double epochs = 0;
    double loss = 0;
    std::optional<double> mrr;  // Of the latest validation.
    double seconds = 0;
    double seconds_left = 0;  // If validation gains nothing more.
  };

  Progress(std::ostream& out, bool terminal) : out_(out), terminal_(terminal) {}
  ~Progress() { EraseBar(); }

  void Note(std::string_view line);
  // After each step. Cheap, unless it is time to show something.
  void Stepped(const State& state);
  // After each validation.
  void Validated(const State& state);

 private:
  void Show(const State& state);
  void EraseBar();

  std::ostream& out_;
  bool terminal_;
  bool bar_shown_ = false;
  double last_shown_ = 0;
};

}  // namespace kgserve

#endif  // KGSERVE_TRAINER_PROGRESS_H_
