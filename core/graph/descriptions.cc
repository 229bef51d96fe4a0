#include "core/graph/descriptions.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/sniff.h"
#include "fmt/format.h"

namespace kgserve {
namespace {

// A header needs no rule of its own here: its first cell is not a label.
absl::Status ForEachPair(const std::string& path, const std::string& encoding,
                         const Vocabulary& labels,
                         absl::FunctionRef<absl::Status(int, std::string_view)> visit) {
  LineReader lines(path, encoding);
  KG_ASSIGN_OR_RETURN(const Sample sample, Sniff(lines, "", 2));
  bool any = false;
  KG_RETURN_IF_ERROR(
      ForEachRecord(lines, *sample.format, [&](const FieldSplitter& record, int64_t) {
        const std::span<const std::string_view> fields = record.filled();
        const int id = labels.Find(fields[0]);
        if (id == kUnknown || fields.size() == 1) return absl::OkStatus();
        if (fields.size() > 2 || fields[1].find_first_of("\t\n") != std::string_view::npos) {
          return InvalidArgument(
              "want a label and one more field, separated by {} and on one line, got {}",
              sample.format->description, Quoted(fmt::format("{}", fmt::join(fields, ", "))));
        }
        any = true;
        return visit(id, fields[1]);
      }));
  if (any) return absl::OkStatus();
  return InvalidArgument(
      "{}: no line has a label of the graph, such as {}, and then a second field", lines.name(),
      Quoted(labels[0]));
}

absl::Status ReadNames(const std::string& path, const std::string& encoding,
                       const Vocabulary& labels, PackedLabels& names) {
  if (path.empty()) return absl::OkStatus();
  NameGatherer gatherer;
  KG_RETURN_IF_ERROR(ForEachPair(path, encoding, labels, [&](int id, std::string_view name) {
    return gatherer.Add(labels, id, name);
  }));
  gatherer.MergeInto(labels, names);
  return absl::OkStatus();
}

void InheritNames(const Vocabulary& old_labels, const PackedLabels& old_names,
                  const Vocabulary& labels, PackedLabels& names) {
  if (names.size() > 0 || old_names.size() == 0) return;
  for (int id = 0; id < labels.size(); ++id)
    names.Append(old_names.OrEmpty(old_labels.Find(labels[id])));
}

}  // namespace

absl::Status NameGatherer::Add(const Vocabulary& labels, int id, std::string_view name) {
  if (name.empty()) return absl::OkStatus();
  if (id >= std::ssize(names_)) names_.resize(id + 1);
  if (names_[id].empty()) names_[id] = name;
  if (names_[id] == name) return absl::OkStatus();
  return InvalidArgument(
      "{} is named both {} and {}, so two things would be merged; use labels that tell them apart",
      Quoted(labels[id]), Quoted(names_[id]), Quoted(name));
}

void NameGatherer::MergeInto(const Vocabulary& labels, PackedLabels& names) const {
  if (names_.empty()) return;
  PackedLabels merged;
  for (int id = 0; id < labels.size(); ++id) {
    const std::string_view had = names.OrEmpty(id);
    merged.Append(had.empty() && id < std::ssize(names_) ? names_[id] : had);
  }
  names = std::move(merged);
}

void TypeGatherer::Add(int entity, std::string_view type) {
  if (!type.empty()) members_.emplace(entity, types_.Add(type));
}

void TypeGatherer::MergeInto(Labels& labels) const {
  std::vector<int> numbers;
  for (int type = 0; type < types_.size(); ++type)
    numbers.push_back(labels.types.Add(types_[type]));
  std::vector<Typing>& typings = labels.typings;
  for (const auto& [entity, type] : members_) typings.push_back({entity, numbers[type]});
  std::sort(typings.begin(), typings.end());
  typings.erase(std::unique(typings.begin(), typings.end()), typings.end());
}

absl::Status ReadDescriptions(const DescriptionFiles& files, const std::string& encoding,
                              Labels& labels) {
  KG_RETURN_IF_ERROR(ReadNames(files.entity_names, encoding, labels.entities, labels.entity_names));
  KG_RETURN_IF_ERROR(
      ReadNames(files.relation_names, encoding, labels.relations, labels.relation_names));
  if (files.entity_types.empty()) return absl::OkStatus();
  TypeGatherer gatherer;
  KG_RETURN_IF_ERROR(ForEachPair(files.entity_types, encoding, labels.entities,
                                 [&](int id, std::string_view type) {
                                   gatherer.Add(id, type);
                                   return absl::OkStatus();
                                 }));
  gatherer.MergeInto(labels);
  return absl::OkStatus();
}

void InheritDescriptions(const Labels& old, Labels& labels) {
  InheritNames(old.entities, old.entity_names, labels.entities, labels.entity_names);
  InheritNames(old.relations, old.relation_names, labels.relations, labels.relation_names);
  if (!labels.typings.empty()) return;
  TypeGatherer gatherer;
  for (const auto [entity, type] : old.typings) {
    if (const int id = labels.entities.Find(old.entities[entity]); id != kUnknown)
      gatherer.Add(id, old.types[type]);
  }
  gatherer.MergeInto(labels);
}

}  // namespace kgserve
