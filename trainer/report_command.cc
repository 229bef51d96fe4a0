#include <filesystem>

#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/atomic_file.h"
#include "trainer/anatomy.h"
#include "trainer/commands.h"
#include "trainer/index_cost.h"
#include "trainer/report_files.h"
#include "trainer/trial_log.h"

namespace kgserve {
namespace {

constexpr size_t kRecallTriples = 500;

Json RecallCurve(const Sitting& sitting) {
  Json curve;
  if (!sitting.predictor->file().index) return curve;
  std::vector<Triple> sample = sitting.triples;
  std::erase_if(sample, [](const Triple& triple) { return triple.HasUnknown(); });
  Rng(0).Shuffle(sample);
  sample.resize(std::min(sample.size(), kRecallTriples));
  for (const float effort : {0.125F, 0.25F, 0.5F, 1.0F, 2.0F, 4.0F}) {
    const IndexCost cost = EvaluateSearch(sitting.predictor->scorer(), Search::kApproximate, 10,
                                          sample, sitting.truth, effort);
    curve.push_back(
        {{"effort", effort}, {"recall", cost.recall}, {"indexed_share", cost.indexed_share}});
  }
  return curve;
}

// Those of the search that made this model, if its log is still beside it.
Json TrialsOf(const std::string& path, const ModelFile& file) {
  const std::vector<Trial> trials = TrialLog(path).Read().value_or(std::vector<Trial>());
  if (trials.empty() || trials[0].search != SearchOf(file)) return nullptr;
  return trials;
}

// Labels reach the page only as JSON, in which nothing can end the script that holds it.
std::string PageOf(const Json& data) {
  return absl::StrReplaceAll(std::string(ReportFiles().at("report.html")),
                             {{"{{data}}", absl::StrReplaceAll(data.dump(), {{"<", "\\u003c"}})},
                              {"{{script}}", std::string(ReportFiles().at("report.js"))}});
}

}  // namespace

absl::Status ReportCommand::Run(ThreadPool& pool) const {
  if (!out.ends_with(".html"))
    return InvalidArgument("--out must end in .html, so that it can overwrite no data");
  KG_RETURN_IF_ERROR(CheckWritable(out));
  KG_ASSIGN_OR_RETURN(ModelFile loaded, LoadModel(exam.model, pool));
  if (loaded.train.empty())
    return InvalidArgument("{} has no training facts to compare with; import it with --train",
                           exam.model);
  Json data = {{"name", Printable(std::filesystem::path(exam.model).stem().string())},
               {"model", Summary(loaded)}};
  data["model"].erase("index");
  Exam thorough = exam;
  thorough.confidence = loaded.calibration.tail.rows() + loaded.calibration.head.rows() > 0;
  KG_ASSIGN_OR_RETURN(const Sitting sitting, Sitting::Prepare(thorough, std::move(loaded), pool));
  const ModelFile& file = sitting.predictor->file();
  data["test"] = Assess(thorough, sitting, true, pool).json;
  data["recall"] = RecallCurve(sitting);
  data["phases"] = PhaseHistograms(file, sitting.train, pool);
  data["dimensions"] = DimensionsByType(file);
  data["trials"] = TrialsOf(exam.model, file);
  KG_RETURN_IF_ERROR(WriteAtomically(out, PageOf(data)));
  fmt::print(stderr, "wrote {}\n", out);
  return absl::OkStatus();
}

}  // namespace kgserve
