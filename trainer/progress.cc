#include "trainer/progress.h"

#include <algorithm>
#include <cmath>

#include "fmt/core.h"

namespace kgserve {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string AsClock(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void Progress::Note(std::string_view line) {
  EraseBar();
  // In one write, or mpirun may put another stream's text before the newline.
  out_ << fmt::format("{}\n", line) << std::flush;
}

void Progress::Stepped(const State& state) {
  if (state.seconds - last_shown_ >= (terminal_ ? 0.1 : 60)) Show(state);
}

void Progress::Validated(const State& state) {
  // A small graph is validated hundreds of times a second.
  if (last_shown_ == 0 || state.seconds - last_shown_ >= 0.25) Show(state);
}

void Progress::Show(const State& state) {
  last_shown_ = state.seconds;
  const std::string figures =
      fmt::format("epoch {:.1f}  loss {:.3f}  valid MRR {}", state.epochs, state.loss,
                  state.mrr ? fmt::format("{:.4f}", *state.mrr) : "-");
  if (!terminal_) return Note(fmt::format("{}  at {:.1f} s", figures, state.seconds));
  constexpr int kWidth = 20;
  const double done = state.seconds / std::max(state.seconds + state.seconds_left, 1e-9);
  out_ << fmt::format("{}[{:{}}] {}  {} left", kEraseLine,
                      std::string(std::lround(done * kWidth), '#'), kWidth, figures,
                      AsClock(state.seconds_left))
       << std::flush;
  bar_shown_ = true;
}

void Progress::EraseBar() {
  if (bar_shown_) out_ << kEraseLine << std::flush;
  bar_shown_ = false;
}

}  // namespace kgserve
