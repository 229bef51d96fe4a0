#include "core/graph/vocabulary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"

namespace kgserve {

absl::Status PackedLabels::Check() const {
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != std::ssize(text) ||
      !std::ranges::is_sorted(offsets)) {
    return DataLoss("the label offsets do not match the label text");
  }
  for (int id = 0; id < size(); ++id) {
    if (!IsUtf8((*this)[id])) return DataLoss("the label {} is not UTF-8", Quoted((*this)[id]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Vocabulary> Vocabulary::Unpack(PackedLabels labels) {
  KG_RETURN_IF_ERROR(labels.Check());
  Vocabulary vocabulary;
  vocabulary.Reserve(labels.size());
  vocabulary.labels_ = std::move(labels);
  for (int id = 0; id < vocabulary.size(); ++id) {
    const uint32_t hash = Hash(vocabulary[id]);
    Slot& slot = vocabulary.slots_[vocabulary.SlotOf(vocabulary[id], hash)];
    if (slot.id != kUnknown) return DataLoss("the label {} is repeated", Quoted(vocabulary[id]));
    slot = {hash, id};
  }
  return vocabulary;
}

uint32_t Vocabulary::Hash(std::string_view label) {
  return XXH3_64bits(label.data(), label.size());
}

size_t Vocabulary::SlotOf(std::string_view label, uint32_t hash) const {
  size_t at = Home(hash);
  while (slots_[at].id != kUnknown && (slots_[at].hash != hash || labels_[slots_[at].id] != label))
    at = Home(at + 1);
  return at;
}

int Vocabulary::Add(std::string_view label, uint32_t hash) {
  Slot& slot = slots_[SlotOf(label, hash)];
  if (slot.id != kUnknown) return slot.id;
  slot = {hash, size()};
  labels_.Append(label);
  Reserve(size());
  return size() - 1;
}

void Vocabulary::AddAll(const PackedLabels& batch, std::span<int> ids) {
  ids = ids.first(batch.size());
  for (int i = 0; i < batch.size(); ++i) {
    ids[i] = static_cast<int>(Hash(batch[i]));
    __builtin_prefetch(&slots_[Home(ids[i])]);
  }
  const auto likely_id = [&](uint32_t hash) {
    return std::max(0, slots_[Home(hash + (slots_[Home(hash)].hash == hash ? 0 : 1))].id);
  };
  for (const int hash : ids) __builtin_prefetch(&labels_.offsets[likely_id(hash)]);
  for (const int hash : ids)
    __builtin_prefetch(labels_.text.data() + labels_.offsets[likely_id(hash)]);
  for (int i = 0; i < batch.size(); ++i) ids[i] = Add(batch[i], ids[i]);
}

void Vocabulary::Reserve(size_t count) {
  if (2 * count <= slots_.size()) return;
  const Buffer<Slot> old =
      std::exchange(slots_, Buffer<Slot>(std::bit_ceil(2 * count), {0, kUnknown}));
  for (const Slot& slot : old) {
    if (slot.id == kUnknown) continue;
    size_t at = Home(slot.hash);
    while (slots_[at].id != kUnknown) at = Home(at + 1);
    slots_[at] = slot;
  }
}

}  // namespace kgserve
