#include "core/graph/label_search.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"

namespace kgserve {
namespace {

constexpr ptrdiff_t kNeighbours = 48;  // On each side of where a text would stand.
constexpr size_t kLongestText = 256;

bool EndsBefore(std::string_view a, std::string_view b) {
  return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
}

// Insertions, deletions and replacements of bytes; or more than `most`, if it takes that many.
size_t EditDistance(std::string_view a, std::string_view b, size_t most) {
  if (a.size() > b.size() + most || b.size() > a.size() + most) return most + 1;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
    if (std::ranges::min(row) > most) break;
  }
  return row.back();
}

}  // namespace

LabelSearch::LabelSearch(const Vocabulary& labels, const PackedLabels& names)
    : labels_(labels.size()) {
  for (const PackedLabels* texts : {&labels.packed(), &names}) {
    for (int id = 0; id < texts->size(); ++id) {
      if (!(*texts)[id].empty()) by_start_.push_back(keys_.size());
      keys_.Append(CaseFolded((*texts)[id]));
    }
  }
  by_end_ = by_start_;
  const auto key = [&](int i) { return keys_[i]; };
  std::ranges::stable_sort(by_start_, {}, key);
  std::ranges::stable_sort(by_end_, EndsBefore, key);
}

std::vector<LabelSearch::Hit> LabelSearch::WithPrefix(std::string_view prefix) const {
  const std::string folded = CaseFolded(prefix);
  const auto start = [&](int i) { return keys_[i].substr(0, folded.size()); };
  std::vector<Hit> hits;
  const auto end = std::ranges::upper_bound(by_start_, folded, {}, start);
  for (auto i = std::ranges::lower_bound(by_start_, folded, {}, start); i != end; ++i)
    hits.push_back({*i % labels_, keys_[*i].size() == folded.size()});
  return hits;
}

std::vector<int> LabelSearch::Near(std::string_view text, size_t limit) const {
  if (text.size() > kLongestText) return {};
  const std::string folded = CaseFolded(text);
  const size_t most = std::min<size_t>(3, (folded.size() + 2) / 4);
  std::vector<std::pair<size_t, int>> near;
  const auto look_around = [&](const std::vector<int>& order, const auto& less) {
    const ptrdiff_t at =
        std::ranges::lower_bound(order, folded, less, [&](int i) { return keys_[i]; }) -
        order.begin();
    for (ptrdiff_t i = std::max<ptrdiff_t>(0, at - kNeighbours);
         i < std::min(std::ssize(order), at + kNeighbours); ++i) {
      const size_t distance = EditDistance(folded, keys_[order[i]], most);
      if (distance <= most) near.emplace_back(distance, order[i] % labels_);
    }
  };
  look_around(by_start_, std::less<std::string_view>());
  look_around(by_end_, EndsBefore);
  std::ranges::sort(near);
  std::vector<int> ids;
  for (const auto& [distance, id] : near) {
    if (distance == near[0].first && ids.size() < limit && std::ranges::count(ids, id) == 0)
      ids.push_back(id);
  }
  return ids;
}

}  // namespace kgserve
