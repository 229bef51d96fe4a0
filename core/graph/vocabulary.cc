#include "core/graph/vocabulary.h"

#include <xxhash.h>

#include <algorithm>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/triple.h"

namespace kgserve {

size_t Vocabulary::ByLabel::operator()(std::string_view label) const {
  return XXH3_64bits(label.data(), label.size());
}

absl::StatusOr<Vocabulary> Vocabulary::Unpack(PackedLabels labels) {
  const std::vector<int64_t>& offsets = labels.offsets;
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != std::ssize(labels.text) ||
      !std::ranges::is_sorted(offsets)) {
    return DataLoss("the label offsets do not match the label text");
  }
  Vocabulary vocabulary(std::make_unique<PackedLabels>(std::move(labels)));
  vocabulary.ids_.reserve(vocabulary.size());
  for (int id = 0; id < vocabulary.size(); ++id) {
    if (!IsUtf8(vocabulary[id]) || !vocabulary.ids_.insert(id).second) {
      return DataLoss("the label {} is repeated or is not UTF-8", Quoted(vocabulary[id]));
    }
  }
  return vocabulary;
}

int Vocabulary::Find(std::string_view label) const {
  const auto found = ids_.find(label);
  return found == ids_.end() ? kUnknown : *found;
}

int Vocabulary::Add(std::string_view label) {
  return *ids_.lazy_emplace(label, [&](const auto& construct) {
    labels_->text.insert(labels_->text.end(), label.begin(), label.end());
    labels_->offsets.push_back(std::ssize(labels_->text));
    construct(size() - 1);
  });
}

}  // namespace kgserve
