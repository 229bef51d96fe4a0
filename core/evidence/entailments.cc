#include "core/evidence/entailments.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/evidence/miner.h"
#include "core/graph/fields.h"
#include "core/graph/line_reader.h"

namespace kgserve {
namespace {

// A label may itself hold commas or begin with a dash, so every reading of the text is tried.
absl::StatusOr<Entailment> ParseRule(std::string_view text, const Vocabulary& relations) {
  std::vector<Entailment> readings;
  for (size_t comma = text.find(','); comma != std::string_view::npos;
       comma = text.find(',', comma + 1)) {
    for (const bool inverse : {false, true}) {
      if (inverse && !text.starts_with('-')) continue;
      const int premise = relations.Find(Trim(text.substr(0, comma).substr(inverse ? 1 : 0)));
      const int conclusion = relations.Find(Trim(text.substr(comma + 1)));
      if (premise != kUnknown && conclusion != kUnknown)
        readings.push_back({premise, inverse, conclusion, 0});
    }
  }
  if (readings.size() == 1) return readings[0];
  return InvalidArgument("{} {} as two of the graph's relations with a comma between", Quoted(text),
                         readings.empty() ? "cannot be read" : "can be read in several ways");
}

}  // namespace

std::vector<Entailment> MineEntailments(const FactIndex& facts, const MiningLimits& limits,
                                        ThreadPool& pool) {
  std::vector<int64_t> anchors(2 * static_cast<size_t>(facts.relations()));  // By way.
  for (const Side side : kSides)
    facts.ForEachQuestion(
        side, [&](const Question& question, std::span<const int>) { ++anchors[WayOf(question)]; });

  std::vector<Entailment> entailments;
  for (const auto& [conclusion, path, tested, support] :
       MineRules(facts, MiningPlan::Exhaustive(), pool)) {
    // Each rule was tested from both of its ends.
    const bool by_tails = anchors[conclusion | 1] > anchors[conclusion & ~1];
    if (by_tails != (conclusion % 2 == 1)) continue;
    const double confidence = static_cast<double>(support) / tested;
    const int64_t size = facts.SizeOf(conclusion / 2);
    if (confidence >= limits.min_confidence && size >= limits.min_facts &&
        support >= limits.min_coverage * static_cast<double>(size))
      entailments.push_back(
          {path.ways[0] / 2, path.ways[0] % 2 != conclusion % 2, conclusion / 2, confidence});
  }
  std::ranges::sort(entailments, {}, [](const Entailment& e) {
    return std::tuple(-e.confidence, e.conclusion, e.premise, e.inverse);
  });
  return entailments;
}

std::string FormatEntailment(const Entailment& entailment, const Vocabulary& relations) {
  return fmt::format("{}{},{}\t{:.9g}", entailment.inverse ? "-" : "",
                     relations[entailment.premise], relations[entailment.conclusion],
                     entailment.confidence);
}

absl::StatusOr<std::vector<Entailment>> ReadEntailments(const std::string& path,
                                                        const Vocabulary& relations) {
  std::vector<Entailment> entailments;
  KG_RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) -> absl::Status {
    FieldSplitter splitter('\t');
    KG_RETURN_IF_ERROR(splitter.Split(line).status());
    const std::vector<std::string> fields(splitter.filled().begin(), splitter.filled().end());
    if (fields.empty() || (fields.size() == 1 && fields[0].starts_with('#')))
      return absl::OkStatus();
    if (fields.size() != 2)
      return InvalidArgument("want premise,conclusion, a tab and a confidence, got {}",
                             Quoted(line));

    KG_ASSIGN_OR_RETURN(Entailment entailment, ParseRule(fields[0], relations));
    const std::string& number = fields[1];
    const auto [end, error] =
        std::from_chars(number.data(), number.data() + number.size(), entailment.confidence);
    if (error != std::errc() || *end != '\0' ||
        !(entailment.confidence >= 0 && entailment.confidence <= 1)) {
      return InvalidArgument("the confidence {} is not a number from 0 to 1, such as 0.95",
                             Quoted(number));
    }
    const auto same = [&](const Entailment& e) { return e == entailment; };
    if (std::ranges::none_of(entailments, same)) entailments.push_back(entailment);
    return absl::OkStatus();
  }));
  return entailments;
}

}  // namespace kgserve
