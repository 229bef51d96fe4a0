#include "server/router.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "core/base/lazy.h"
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

// Those whose files are still there come first, and among them the latest loaded.
std::vector<const Listing::Held*> VersionsOf(const std::string& name,
                                             std::span<const Listing> listings) {
  std::vector<const Listing::Held*> versions;
  for (const Listing& listing : listings) {
    for (const Listing::Held& held : listing.held()) {
      if (held.name() == name) versions.push_back(&held);
    }
  }
  std::ranges::sort(versions, {}, [](const Listing::Held* held) {
    return std::pair(held->retired(), held->seconds_since_load());
  });
  return versions;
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
  // A slow reply then makes a version seem older, which the next listing mends, and never newer.
  listed_at_ = clock_.Seconds();
  KG_ASSIGN_OR_RETURN(const Listings listings, anyone_.ListParts());
  KG_ASSIGN_OR_RETURN(const auto addresses, InOrder(access_.options().addresses, listings));
  const std::set<std::string> names = CurrentNames(listings);
  for (const std::string& name : names) {
    const absl::Status status = Contain([&] { return Follow(name, listings, addresses); });
    if (!status.ok()) failures_.push_back({name, WithContext(Quoted(name), status)});
  }
  // A file that a shard cannot load holds up a rollout, but need not keep a router from starting.
  for (const Listing& listing : in_service() ? std::span(listings) : std::span<const Listing>()) {
    for (const Listing::Failure& failure : listing.failures()) {
      failures_.push_back(
          {failure.name(),
           absl::AbortedError(fmt::format("shard {}: {}", listing.index(), failure.message()))});
    }
  }
  std::erase_if(followed_, [&](const auto& served) {
    const std::string& name = served.first;
    if (names.contains(name)) return false;
    // The replicas that were asked may only be yet to load it.
    const absl::StatusOr<Listings> holders = served.second.links->ListParts();
    if (holders.ok() && CurrentNames(*holders).contains(name)) return false;
    spdlog::info("unloaded {}, which no shard has a file of", Quoted(name));
    Remove(name);
    return true;
  });
  return absl::OkStatus();
}

// A listing is from one replica of each shard, and others may be ahead or behind. So it only tells
// of versions, and a call on a version's own links tells whether every shard has it.
absl::Status Router::Follow(const std::string& name, const Listings& listings,
                            const std::vector<std::string>& addresses) {
  const auto served = followed_.find(name);
  const bool serves = served != followed_.end();
  const Lazy<bool> lost([&] { return !serves || !served->second.links->ListParts().ok(); });
  std::set<std::string> tried;
  for (const Listing::Held* held : VersionsOf(name, listings)) {
    const double loaded_at = listed_at_ - held->seconds_since_load();
    if (!tried.insert(held->version()).second) continue;
    if (serves && held->version() == next().models.at(name).file().version) {
      served->second.loaded_at = std::max(served->second.loaded_at, loaded_at);
      continue;
    }
    const bool newer = serves && !held->retired() && loaded_at > served->second.loaded_at;
    if (!newer && !*lost) continue;
    const auto links = std::make_shared<ShardLinks>(access_, addresses, held->version());
    if (!links->ListParts().ok()) continue;
    KG_RETURN_IF_ERROR(Load(*held, links, static_cast<int>(addresses.size())));
    followed_[name] = {links, loaded_at};
    return absl::OkStatus();
  }
  // A model that is new to a router in service is only on its way.
  return serves || in_service() ? absl::OkStatus()
                                : absl::UnavailableError("no version of it is on every shard yet");
}

absl::Status Router::Load(const Listing::Held& held, const std::shared_ptr<const ShardLinks>& links,
                          int shards) {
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
        Partition::Striped(own.labels.entities.size(), shards),
        [links](std::span<wire::AskRequest> requests) { return links->Ask(requests); });
  };
  Install(held.name(),
          {.predictor = std::make_shared<Predictor>(std::move(file), alone_, make_scorer),
           .written_at = held.written_at()});
  return absl::OkStatus();
}

}  // namespace kgserve
