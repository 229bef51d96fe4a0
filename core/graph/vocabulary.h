#ifndef KGSERVE_CORE_GRAPH_VOCABULARY_H_
#define KGSERVE_CORE_GRAPH_VOCABULARY_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"

namespace kgserve {

// Label i is text[offsets[i], offsets[i + 1]).
struct PackedLabels {
  std::vector<char> text;
  std::vector<int64_t> offsets = {0};

  std::string_view operator[](int id) const {
    return {text.data() + offsets[id], text.data() + offsets[id + 1]};
  }
};

// Numbers labels in order of first appearance. A label is opaque text, compared byte for byte.
class Vocabulary {
 public:
  Vocabulary() : Vocabulary(std::make_unique<PackedLabels>()) {}
  // DATA_LOSS unless the offsets are consistent and the labels are distinct UTF-8.
  static absl::StatusOr<Vocabulary> Unpack(PackedLabels labels);

  int size() const { return static_cast<int>(labels_->offsets.size()) - 1; }
  std::string_view operator[](int id) const { return (*labels_)[id]; }
  const PackedLabels& packed() const { return *labels_; }

  // kUnknown if absent.
  int Find(std::string_view label) const;
  // The label's number, which is new if the label is.
  int Add(std::string_view label);

 private:
  // Hashes and compares numbers by their labels, so the set holds no second copy of the text.
  struct ByLabel {
    using is_transparent = void;
    size_t operator()(std::string_view label) const;
    size_t operator()(int id) const { return (*this)((*labels)[id]); }
    bool operator()(int id, std::string_view label) const { return (*labels)[id] == label; }
    bool operator()(int id, int other) const { return (*labels)[id] == (*labels)[other]; }

    const PackedLabels* labels;
  };

  explicit Vocabulary(std::unique_ptr<PackedLabels> labels)
      : labels_(std::move(labels)), ids_(0, ByLabel{labels_.get()}, ByLabel{labels_.get()}) {}

  std::unique_ptr<PackedLabels> labels_;
  absl::flat_hash_set<int, ByLabel, ByLabel> ids_;
};

struct Labels {
  Vocabulary entities;
  Vocabulary relations;
};

}  // namespace kgserve

#endif  // KGSERVE_CORE_GRAPH_VOCABULARY_H_
