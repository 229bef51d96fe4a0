#ifndef KGSERVE_SERVER_ROUTER_H_
#define KGSERVE_SERVER_ROUTER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/model_source.h"
#include "server/shard_links.h"

namespace kgserve {

// Serves, of each model, the version that a shard loaded last, once every shard holds it. It reads
// all but the entity table from them, and answers as any server does, but through a ShardedScorer.
// Each call sees one version, and names it to the shards.
class Router : public ModelSource {
 public:
  // `access` must outlive the router and all of its sets.
  Router(const ShardAccess& access, int64_t memory_limit)
      : ModelSource(memory_limit), access_(access), anyone_(access, access.options().addresses) {}

  absl::Status Refresh(Cause cause) override;

 private:
  using Listings = std::vector<wire::ListPartsResponse>;

  struct Followed {
    std::shared_ptr<const ShardLinks> links;
    double loaded_at;  // The latest that a shard is known to have loaded it, on `clock_`.
  };

  absl::Status FollowShards();
  absl::Status Follow(const std::string& name, const Listings& listings,
                      const std::vector<std::string>& addresses);
  absl::Status Load(const wire::ListPartsResponse::Held& held,
                    const std::shared_ptr<const ShardLinks>& links, int shards);

  const ShardAccess& access_;
  const ShardLinks anyone_;
  // A call stays on its worker, which has its Errand.
  ThreadPool alone_{1};
  const Stopwatch clock_;
  double listed_at_ = 0;
  std::map<std::string, Followed> followed_;  // For each served model.
  std::vector<ModelSet::Failure> failures_;   // Of this Refresh.
};

}  // namespace kgserve

#endif  // KGSERVE_SERVER_ROUTER_H_
