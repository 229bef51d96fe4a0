#include <algorithm>
#include <iostream>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/predict/table_scorer.h"
#include "trainer/commands.h"
#include "trainer/reranking.h"

namespace kgserve {
namespace {

// Distinct and sorted, without those that the model cannot know.
absl::StatusOr<std::vector<Triple>> ReadFacts(std::span<const std::string> paths,
                                              const ReadOptions& options, const Labels& labels,
                                              Progress& progress) {
  std::vector<Triple> facts;
  for (const std::string& path : paths) {
    KG_ASSIGN_OR_RETURN(std::vector<Triple> more, ReadTriplesOf(labels, path, options));
    const auto dropped =
        static_cast<int64_t>(std::erase_if(more, [](const Triple& t) { return t.HasUnknown(); }));
    progress.Note(fmt::format(
        "{}: read {} triples{}", path, WithCommas(std::ssize(more)),
        dropped == 0 ? ""
                     : fmt::format(", and left out {} with a label that the model lacks",
                                   WithCommas(dropped))));
    facts.insert(facts.end(), more.begin(), more.end());
  }
  SortDistinct(facts, labels.entities.size());
  return facts;
}

// Calibration and evidence, as far as the facts that were given allow.
absl::Status Study(const JobFiles& files, ModelFile& file, Json& metrics, ThreadPool& pool,
                   Progress& progress) {
  const Labels& labels = file.labels;
  if (files.valid) {
    KG_ASSIGN_OR_RETURN(file.valid, ReadFacts({&*files.valid, 1}, files.read, labels, progress));
  }
  KG_ASSIGN_OR_RETURN(std::vector<Triple> negatives, files.ReadNegatives(labels));
  const FactIndex train(labels.entities.size(), labels.relations.size(), {file.train}, pool);
  const FactIndex truth(labels.entities.size(), labels.relations.size(), {file.train, file.valid},
                        pool);
  KG_RETURN_IF_ERROR(VetNegatives(truth, negatives));
  if (const auto seen = static_cast<int64_t>(
          std::erase_if(file.valid, [&](const Triple& t) { return train.Contains(t); }));
      seen > 0)
    progress.Note(fmt::format("{} validation triples were trained on too, and do not count",
                              WithCommas(seen)));
  std::vector<Triple> shuffled = file.valid;
  Rng(0).Shuffle(shuffled);
  const TableScorer scorer(*file.model, file.spec.reciprocal, file.weights, pool);
  const CalibrationData data = {train, truth, shuffled, negatives};
  file.calibration = Calibrate(scorer, data);
  if (files.valid) progress.Note(Describe(file.calibration));
  progress.Note(FitEvidence(scorer, data, pool).MoveInto(file, metrics));
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportCommand::Run(ThreadPool& pool) const {
  Progress progress(std::cerr, false);
  KG_RETURN_IF_ERROR(files.Check(pool));
  KG_ASSIGN_OR_RETURN(ModelFile file, ReadForeignModel(source, pool));
  const ModelSpec& spec = file.spec;
  progress.Note(fmt::format("read {}{} of dim {}, with {} entities, such as {}, and {} relations",
                            spec.name, spec.distance.empty() ? "" : " (" + spec.distance + ")",
                            spec.dim, WithCommas(file.labels.entities.size()),
                            Quoted(file.labels.entities[0]),
                            WithCommas(file.labels.relations.size())));
  KG_RETURN_IF_ERROR(ReadDescriptions(files.descriptions, files.read.encoding, file.labels));
  KG_ASSIGN_OR_RETURN(file.train, ReadFacts(files.train, files.read, file.labels, progress));
  Json metrics = {{"imported_from", source.layout}};
  if (!file.train.empty()) KG_RETURN_IF_ERROR(Study(files, file, metrics, pool, progress));
  file.metrics = metrics.dump();
  KG_RETURN_IF_ERROR(IndexIfWanted(file, recall, pool, progress));
  KG_ASSIGN_OR_RETURN(const std::string version, SaveModel(file, files.out));
  progress.Note(fmt::format("wrote {} (version {})", files.out, version));
  return absl::OkStatus();
}

}  // namespace kgserve
