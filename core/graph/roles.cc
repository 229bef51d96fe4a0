#include "core/graph/roles.h"

#include <algorithm>
#include <map>

namespace kgserve {
namespace {

constexpr size_t kSample = 256;  // Of a role's players.
constexpr float kLeastAffinity = 0.1F;

}  // namespace

Roles::Roles(const FactIndex& facts)
    : entities_(facts.entities()),
      players_(2 * static_cast<size_t>(facts.relations())),
      kin_(facts.relations()) {
  for (const Side side : kSides) {
    facts.ForEachQuestion(Opposite(side), [&](const Question& question, auto /*answers*/) {
      players_[Role(question.relation, side)].push_back(question.anchor);
    });
  }
  for (int role = 0; role < std::ssize(players_); ++role) {
    const std::vector<int>& players = players_[role];
    const size_t sampled = std::min(kSample, players.size());
    std::map<int, int> heads;  // By relation.
    for (size_t i = 0; i < sampled; ++i) {
      facts.ForEachQuestionOf(
          players[i * players.size() / sampled], Side::kTail,
          [&](const Question& question, auto /*answers*/) { ++heads[question.relation]; });
    }
    for (const auto& [relation, count] : heads) {
      // The 2 keeps a role of one or two players from seeming certain.
      const float affinity = static_cast<float>(count) / static_cast<float>(sampled + 2);
      if (affinity >= kLeastAffinity && role != Role(relation, Side::kHead))
        kin_[relation].push_back({role, affinity});
    }
  }
}

std::vector<Roles::Prospect> Roles::Prospects(int relation) const {
  std::vector<float> affinities(entities_, -1);
  for (const int head : Players(relation, Side::kHead)) affinities[head] = 0;
  for (const auto [role, affinity] : kin_[relation]) {
    for (const int entity : players_[role])
      affinities[entity] = std::max(affinities[entity], affinity);
  }
  std::vector<Prospect> prospects;
  for (int entity = 0; entity < entities_; ++entity) {
    if (affinities[entity] >= 0) prospects.push_back({entity, affinities[entity]});
  }
  return prospects;
}

}  // namespace kgserve
