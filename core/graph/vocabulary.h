#ifndef KGSERVE_CORE_GRAPH_VOCABULARY_H_
#define KGSERVE_CORE_GRAPH_VOCABULARY_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/matrix.h"
#include "core/graph/triple.h"

namespace kgserve {

// Label i is text[offsets[i], offsets[i + 1]).
struct PackedLabels {
  std::vector<char> text;
  std::vector<int64_t> offsets = {0};

  int size() const { return static_cast<int>(offsets.size()) - 1; }
  std::string_view operator[](int id) const {
    return {text.data() + offsets[id], text.data() + offsets[id + 1]};
  }
  std::string_view OrEmpty(int id) const { return id >= 0 && id < size() ? (*this)[id] : ""; }

  void Append(std::string_view label) {
    text.insert(text.end(), label.begin(), label.end());
    offsets.push_back(std::ssize(text));
  }
  void Clear() {
    text.clear();
    offsets.resize(1);
  }
  // DATA_LOSS unless the offsets are consistent and the labels are UTF-8.
  absl::Status Check() const;
};

// Numbers labels in order of first appearance. A label is opaque text, compared byte for byte.
class Vocabulary {
 public:
  // DATA_LOSS unless the labels are sound and distinct.
  static absl::StatusOr<Vocabulary> Unpack(PackedLabels labels);

  int size() const { return labels_.size(); }
  std::string_view operator[](int id) const { return labels_[id]; }
  const PackedLabels& packed() const { return labels_; }

  // kUnknown if absent.
  int Find(std::string_view label) const { return slots_[SlotOf(label, Hash(label))].id; }
  // The label's number, which is new if the label is.
  int Add(std::string_view label) { return Add(label, Hash(label)); }
  // The same for each. In a large vocabulary a label costs three cache misses, one after another,
  // and this overlaps those of the whole batch.
  void AddAll(const PackedLabels& batch, std::span<int> ids);

 private:
  struct Slot {
    uint32_t hash;
    int32_t id;
  };

  static uint32_t Hash(std::string_view label);
  size_t Home(uint32_t hash) const { return hash & (slots_.size() - 1); }
  // The slot that holds the label, or else the free one that would.
  size_t SlotOf(std::string_view label, uint32_t hash) const;
  int Add(std::string_view label, uint32_t hash);
  void Reserve(size_t count);

  PackedLabels labels_;
  Buffer<Slot> slots_ = Buffer<Slot>(2, {0, kUnknown});  // A power of two, at most half full.
};

struct Typing {
  int32_t entity;
  int32_t type;

  auto operator<=>(const Typing&) const = default;
};

struct Labels {
  Vocabulary entities;
  Vocabulary relations;

  // Display names: none at all, or one for each label, which may be empty.
  PackedLabels entity_names = {};
  PackedLabels relation_names = {};
  Vocabulary types = {};
  std::vector<Typing> typings = {};  // Distinct and sorted.
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_VOCABULARY_H_
