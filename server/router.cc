#include "server/router.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/base/program.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "shard/sharded_scorer.h"

namespace kgserve {
namespace {

using Listing = wire::ListPartsResponse;

class RemoteFile : public ByteSource {
 public:
  RemoteFile(const ShardLinks& links, int64_t size) : links_(links), size_(size) {}

  int64_t size() const override { return size_; }
  absl::Status ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    return links_.ReadFile(offset, out);
  }

 private:
  const ShardLinks& links_;
  const int64_t size_;
};

// The addresses by shard, whatever order they were given in.
absl::StatusOr<std::vector<std::string>> InOrder(const std::vector<std::string>& addresses,
                                                 std::span<const Listing> listings) {
  std::vector<std::string> ordered(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    const int index = listings[i].index();
    const int count = listings[i].count();
    if (count != std::ssize(addresses) || index < 0 || index >= count) {
      return InvalidArgument(
          "{} is shard {}/{}, but --shards names {}; join a shard's replicas with +", addresses[i],
          index, count, addresses.size());
    }
    if (!ordered[index].empty())
      return InvalidArgument("{} and {} are both shard {}/{}", ordered[index], addresses[i], index,
                             count);
    ordered[index] = addresses[i];
  }
  return ordered;
}

std::set<std::string> CurrentNames(std::span<const Listing> listings) {
  std::set<std::string> names;
  for (const Listing& listing : listings) {
    for (const Listing::Held& held : listing.held()) {
      if (!held.retired()) names.insert(held.name());
    }
  }
  return names;
}

// Null if there is none.
const Listing::Held* LatestInCommon(const std::string& name, std::span<const Listing> listings) {
  for (const Listing::Held& held : listings[0].held()) {
    const auto holds_it = [&](const Listing& listing) {
      return std::any_of(listing.held().begin(), listing.held().end(),
                         [&](const auto& other) { return other.version() == held.version(); });
    };
    if (held.name() == name && std::ranges::all_of(listings, holds_it)) return &held;
  }
  return nullptr;
}

}  // namespace

absl::Status Router::Refresh(Cause /*cause*/) {
  if (const absl::Status status = FollowShards(); !status.ok()) failures_.push_back({"", status});
  // A failure is logged and counted once, however often it is met again.
  for (const ModelSet::Failure& failure : failures_) {
    const auto same = [&](const ModelSet::Failure& earlier) {
      return earlier.model == failure.model && earlier.status.code() == failure.status.code();
    };
    if (std::ranges::any_of(next().failures, same)) continue;
    ++next().failed_loads;
    spdlog::error("not loaded: {}", Printable(MessageOf(failure.status)));
  }
  next().failures = std::exchange(failures_, {});
  return Conclude();
}

absl::Status Router::FollowShards() {
  KG_ASSIGN_OR_RETURN(const Listings listings, anyone_.ListParts());
  KG_ASSIGN_OR_RETURN(const auto addresses, InOrder(access_.options().addresses, listings));
  const std::set<std::string> names = CurrentNames(listings);
  for (const std::string& name : names) {
    const absl::Status status = Contain([&] { return Follow(name, listings, addresses); });
    if (!status.ok()) failures_.push_back({name, WithContext(Quoted(name), status)});
  }
  std::erase_if(links_, [&](const auto& served) {
    const std::string& name = served.first;
    if (names.contains(name)) return false;
    // The replicas that were asked may only be yet to load it.
    const absl::StatusOr<Listings> holders = served.second->ListParts();
    if (holders.ok() && CurrentNames(*holders).contains(name)) return false;
    spdlog::info("unloaded {}, which no shard has a file of", Quoted(name));
    Remove(name);
    return true;
  });
  return absl::OkStatus();
}

absl::Status Router::Follow(const std::string& name, Listings listings,
                            const std::vector<std::string>& addresses) {
  // A replica that lags knows nothing of the served version, and must not lead back to an older.
  const auto served = links_.find(name);
  if (served != links_.end()) listings = served->second->ListParts().value_or(listings);
  const Listing::Held* latest = LatestInCommon(name, listings);
  if (latest == nullptr) return absl::UnavailableError("no version of it is on every shard yet");
  if (served != links_.end() && latest->version() == next().models.at(name).file().version)
    return absl::OkStatus();
  return Load(*latest, addresses);
}

absl::Status Router::Load(const Listing::Held& held, const std::vector<std::string>& addresses) {
  const auto links = std::make_shared<ShardLinks>(access_, addresses, held.version());
  KG_RETURN_IF_ERROR(links->ListParts().status());
  KG_ASSIGN_OR_RETURN(
      const TensorFileReader reader,
      TensorFileReader::Open(std::make_shared<RemoteFile>(*links, held.file_bytes()), alone_));
  if (reader.digest() != held.version())
    return absl::UnavailableError("its file has been overwritten");
  KG_ASSIGN_OR_RETURN(const Outline outline, ReadOutline(reader));
  KG_RETURN_IF_ERROR(CheckRoom(outline.AllButTable()));
  KG_ASSIGN_OR_RETURN(ModelFile file, ReadAllButTable(reader, alone_));

  const auto make_scorer = [&](const ModelFile& own) {
    return std::make_unique<ShardedScorer>(
        *own.model, own.spec.reciprocal, own.weights,
        Partition::Striped(own.labels.entities.size(), static_cast<int>(addresses.size())),
        [links](std::span<wire::AskRequest> requests) { return links->Ask(requests); });
  };
  Install(held.name(),
          {.predictor = std::make_shared<Predictor>(std::move(file), alone_, make_scorer),
           .written_at = held.written_at()});
  links_[held.name()] = links;
  return absl::OkStatus();
}

}  // namespace kgserve
