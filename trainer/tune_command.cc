#include <algorithm>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/atomic_file.h"
#include "trainer/commands.h"
#include "trainer/proposer.h"
#include "trainer/search_space.h"
#include "trainer/trial_log.h"

namespace kgserve {
namespace {

constexpr double kUsualSeconds = 600;
// Sobol trials come first: this many at least, and for this share of the time.
constexpr size_t kLeastExplored = 8;
constexpr size_t kMostExplored = 40;
constexpr double kExploringShare = 0.25;
// A trial may take this many times as long as the defaults did. At each of these shares of that, it
// goes on only if it is among the best third of those that came so far.
constexpr double kLongestTrial = 9;
constexpr std::array kRungs = {1.0 / 9, 1.0 / 3};

double LongestAfter(const Trial& defaults) { return kLongestTrial * defaults.progress.back()[0]; }

// The best MRR by then. A trial that finished stays at its last.
std::optional<double> MrrAt(const Trial& trial, double seconds) {
  const auto later =
      std::ranges::find_if(trial.progress, [&](const auto& step) { return step[0] >= seconds; });
  if (later != trial.progress.end()) return (*later)[1];
  return trial.outcome == "finished" ? std::optional(trial.mrr) : std::nullopt;
}

// Follows one trial, and fills in its record.
class Judge : public Referee {
 public:
  Judge(std::span<const Trial> earlier, Trial& trial) : earlier_(earlier), trial_(trial) {}

  bool Allows(double epochs, double mrr) override {
    const double before = trial_.progress.empty() ? 0 : trial_.progress.back()[0];
    const double now = clock_.Seconds();
    trial_.epochs = epochs;
    trial_.mrr = mrr;
    trial_.progress.push_back({Rounded(now), Rounded(mrr)});
    if (earlier_.empty()) return true;
    const double longest = LongestAfter(earlier_[0]);
    const auto fails = [&](double rung) {
      return before < rung * longest && rung * longest <= now && !Promises(rung * longest, mrr);
    };
    if (now >= longest || std::ranges::any_of(kRungs, fails)) trial_.outcome = "stopped";
    return trial_.outcome != "stopped";
  }

  bool Wants(bool out_of_time) override {
    if (out_of_time) trial_.outcome = "stopped";
    return std::ranges::all_of(
        earlier_, [&](const Trial& other) { return !other.best || trial_.mrr > other.mrr; });
  }

 private:
  bool Promises(double seconds, double mrr) const {
    int rivals = 0;
    int ahead = 0;
    for (const Trial& other : earlier_) {
      const std::optional<double> theirs = MrrAt(other, seconds);
      rivals += theirs ? 1 : 0;
      ahead += theirs > mrr ? 1 : 0;
    }
    return 3 * ahead <= rivals;
  }

  std::span<const Trial> earlier_;
  Trial& trial_;
  Stopwatch clock_;
};

class Tuner {
 public:
  Tuner(const FitInput& input, const std::string& out, double seconds, ThreadPool& pool,
        Progress& progress)
      : input_(input),
        out_(out),
        log_(out),
        search_(fmt::format(
            "{}-{:08x}", HashOf(input),
            static_cast<uint32_t>(std::hash<std::string>()(FormatConfig(input.choices))))),
        seconds_(seconds),
        pool_(pool),
        progress_(progress),
        space_(input.choices,
               {input.graph.labels.entities.size(), input.graph.labels.relations.size(),
                std::ssize(input.graph.triples)}) {}

  absl::Status Start(bool resume) {
    if (std::error_code absent; !std::filesystem::exists(log_.path(), absent)) {
      if (!std::filesystem::exists(config_, absent)) return absl::OkStatus();
      return InvalidArgument(
          "the best settings would overwrite {}; move it, or choose another --out", config_);
    }
    const auto refuse = [&](std::string_view cause) {
      return absl::FailedPreconditionError(
          fmt::format("{} {}. To start afresh, delete it and {}, or choose another --out",
                      log_.path(), cause, config_));
    };
    if (!resume) return refuse("has an earlier search, which --resume continues");
    KG_ASSIGN_OR_RETURN(trials_, log_.Read());
    const auto fits = [&](const Trial& trial) {
      return trial.search == search_ &&
             (&trial == trials_.data() ? trial.best && !trial.progress.empty()
                                       : trial.point.size() == SearchSpace::Axes().size());
    };
    if (!std::ranges::all_of(trials_, fits)) return refuse("is of other input or settings");
    if (trials_.empty()) return absl::OkStatus();
    if (const absl::StatusOr<ModelFile> file = LoadModel(out_, pool_);
        !file.ok() || SearchOf(*file) != search_)
      return refuse(fmt::format("is of a search whose model is no longer in {}", out_));
    for (const Trial& trial : trials_) spent_ += trial.seconds;
    progress_.Note(fmt::format("resuming after {} trials and {:.0f} s", trials_.size(), spent_));
    // Defaults that ran out of time are no measure for the rest, and give way only to a longer run.
    if (trials_[0].outcome != "finished" && Left() > trials_[0].seconds) trials_.clear();
    return absl::OkStatus();
  }

  absl::Status Run() {
    if (trials_.empty()) KG_RETURN_IF_ERROR(Try({.settings = input_.choices}));
    Settings fixed;
    KG_RETURN_IF_ERROR(Apply(input_.choices, fixed));
    Proposer proposer(SearchSpace::Axes(), Rng(fixed.seed));
    // A trial needs about as long as the defaults to show anything.
    while (trials_[0].outcome == "finished" && Left() > trials_[0].seconds) {
      Proposer::Point point = Propose(proposer);
      if (point.empty()) break;
      KG_RETURN_IF_ERROR(Try({.settings = *space_.At(point), .point = point}));
    }
    fmt::print(
        "validation MRR {:.4f} in trial {} of {}; the defaults had {:.4f}\n"
        "that model is in {}, and its settings in {}\n",
        Best().mrr, Best().trial, trials_.size(), trials_[0].mrr, out_, config_);
    return absl::OkStatus();
  }

 private:
  double Left() const { return seconds_ - spent_ - clock_.Seconds(); }
  const Trial& Best() const {
    return *std::ranges::find(trials_.rbegin(), trials_.rend(), true, &Trial::best);
  }

  Proposer::Point Propose(Proposer& proposer) const {
    const auto admit = [&](Proposer::Point& point) {
      const absl::StatusOr<Choices> choices = space_.At(point);
      return choices.ok() && std::ranges::count(trials_, *choices, &Trial::settings) == 0;
    };
    const size_t explored = trials_.size() - 1;
    if (explored < kLeastExplored ||
        (explored < kMostExplored && Left() > (1 - kExploringShare) * seconds_))
      return proposer.Explore(admit);
    std::vector<Proposer::Observation> seen;
    for (const Trial& trial : std::span(trials_).subspan(1))
      seen.push_back({trial.point, trial.mrr});
    return proposer.Refine(seen, admit);
  }

  absl::StatusOr<FitResult> Train(const Choices& choices, double seconds, Referee* referee) const {
    FitInput input = {input_.graph, choices, input_.valid, input_.negatives};
    input.choices["max-time"] = fmt::format("{:.3f}", seconds);
    std::ostringstream unread;
    Progress quiet(unread, false);
    return Fit(std::move(input), {.pool = pool_, .progress = quiet, .referee = referee});
  }

  absl::Status Try(Trial trial) {
    const Stopwatch clock;
    trial.trial = static_cast<int>(trials_.size()) + 1;
    trial.search = search_;
    Judge judge(trials_, trial);
    const double limit = trials_.empty() ? Left() : std::min(Left(), LongestAfter(trials_[0]));
    absl::StatusOr<FitResult> result = Train(trial.settings, std::max(limit, 0.001), &judge);
    if (result.ok()) {
      if (result->validation.triples == 0)
        return InvalidArgument(
            "no fact can be spared for validation, so there is nothing to tune by");
      // So that `fit` stops where this did.
      if (result->stop == TrainingRun::Stop::kTime)
        trial.settings["epochs"] = std::to_string(std::lround(std::ceil(trial.epochs)));
      KG_RETURN_IF_ERROR(Publish(result->file, trial));
    } else if (trials_.empty()) {
      return result.status();
    } else if (!absl::IsAborted(result.status())) {
      trial.outcome = "failed";
      trial.mrr = 0;
      trial.error = MessageOf(result.status());
    }
    trial.seconds = Rounded(clock.Seconds());
    std::string settings;
    for (const auto& [key, value] : trial.settings) settings += fmt::format(" {}={}", key, value);
    progress_.Note(fmt::format("trial {}: MRR {:.4f}, {} in {:.1f} s:{}", trial.trial, trial.mrr,
                               trial.best ? "the best so far" : trial.outcome, trial.seconds,
                               settings.empty() ? " the defaults" : settings));
    trials_.push_back(std::move(trial));
    return log_.Write(trials_);
  }

  absl::Status Publish(ModelFile& file, Trial& trial) const {
    trial.best = true;
    file.choices = Json(trial.settings).dump();
    MarkAsFound(trial, file);
    KG_RETURN_IF_ERROR(IndexIfWanted(file, std::nullopt, pool_, progress_));
    KG_RETURN_IF_ERROR(SaveModel(file, out_).status());
    return WriteAtomically(
        config_, fmt::format("# Trial {}: validation MRR {:.4f}\n{}", trial.trial, trial.mrr,
                             FormatConfig(trial.settings)));
  }

  const FitInput& input_;
  const std::string& out_;
  const std::string config_ = out_ + ".toml";
  const TrialLog log_;
  const std::string search_;
  const double seconds_;
  ThreadPool& pool_;
  Progress& progress_;
  const SearchSpace space_;
  const Stopwatch clock_;
  double spent_ = 0;  // Before this run.
  std::vector<Trial> trials_;
};

}  // namespace

absl::Status TuneCommand::Run(ThreadPool& pool) const {
  const Stopwatch clock;
  KG_ASSIGN_OR_RETURN(Choices fixed, settings.Gather());
  Settings given;
  KG_RETURN_IF_ERROR(Apply(fixed, given));
  fixed.erase("max-time");
  KG_RETURN_IF_ERROR(files.Check(pool));
  KG_ASSIGN_OR_RETURN(FitInput input, files.ReadInput());
  input.choices = std::move(fixed);
  Progress progress(std::cerr, false);
  progress.Note(input.graph.Describe());

  Tuner tuner(input, files.out,
              (given.max_time > 0 ? given.max_time : kUsualSeconds) - clock.Seconds(), pool,
              progress);
  KG_RETURN_IF_ERROR(tuner.Start(resume));
  return tuner.Run();
}

}  // namespace kgserve
