#include "core/evidence/clues.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/evidence/features.h"

namespace kgserve {
namespace {

constexpr size_t kPeerGroups = 24;
constexpr size_t kPeersInAGroup = 16;
constexpr size_t kAnswersOfAPeer = 24;
constexpr size_t kAnswersSampled = 16;
constexpr size_t kTraitsOfAnAnswer = 32;
constexpr int kSpreadSteps = 5;
// A walk goes no further where it would divide into less, so a step visits at most the inverse.
constexpr float kLeastSpread = 1.0F / 2000;
constexpr size_t kNeighboursMarked = 8192;
constexpr size_t kNeighboursFollowed = 32;
constexpr size_t kEdgesFollowed = 16;  // On each side of an entity, as is the next.
constexpr size_t kEdgesOfACandidate = 48;

enum Mark : uint8_t { kLinked = 1, kLinkedBack = 2, kTwoSteps = 4, kTrait = 8 };

float LogOf(float chance) { return std::log(chance + 0.003F); }
float LogOfCount(auto count) { return std::log(1 + static_cast<float>(count)); }

}  // namespace

struct Clues::Tally {
  int entity;
  int last_vote = 0;
  std::array<float, 3> best_rules = {};
  float any_rule = 0;  // -Σ ln(1 - confidence)
  float walk = 0;
  int rules = 0;
  int paths = 0;
  int shortest = 0;
  int peers = 0;  // In the group being counted.
  float best_peers = 0;
  float any_peers = 0;  // Σ confidence², so that many weak groups count for little.
  float sum_peers = 0;
  float spread = 0;
  float arriving = 0;
};

// Arrays over all entities are the quickest maps. A thread keeps them, and clears what it touched.
struct Clues::Memory {
  static Memory& OfThisThread() {
    thread_local Memory memory;
    return memory;
  }

  void Mark(int entity, uint8_t mark) {
    if (marks[entity] == 0) marked.push_back(entity);
    marks[entity] |= mark;
  }

  std::vector<int> places;  // Among the tallies, whose first is empty.
  std::vector<Tally> tallies;
  std::vector<uint8_t> marks;
  std::vector<int> marked;
  std::vector<int> voted;
  // By a way and the entity that it leads to: the share of those with that fact that are answers.
  absl::flat_hash_map<std::pair<int, int>, float> traits;
};

Clues::Clues(const RuleBook& book, const Origin& origin, int way)
    : facts_(book.facts()), origin_(origin), way_(way), memory_(Memory::OfThisThread()) {
  memory_.places.resize(std::max<size_t>(memory_.places.size(), facts_.entities()));
  memory_.marks.resize(memory_.places.size());
  memory_.tallies.assign(1, {0});
  for (const Origin::Fan& fan : origin.fans) degree_ += std::ssize(fan.entities);
  FollowRules(book.For(way));
  AskPeers();
  MarkNeighbours();
  CollectTraits();
  Spread();
}

Clues::~Clues() {
  for (const Tally& tally : memory_.tallies) memory_.places[tally.entity] = 0;
  for (const int entity : memory_.marked) memory_.marks[entity] = 0;
  memory_.marked.clear();
}

Clues::Tally& Clues::TallyOf(int entity) {
  int& place = memory_.places[entity];
  if (place == 0) {
    memory_.tallies.push_back({entity});
    place = static_cast<int>(memory_.tallies.size()) - 1;
  }
  return memory_.tallies[place];
}

void Clues::FollowRules(const RuleTrie& trie) {
  Walker(facts_, {}).Walk(origin_, trie, [&](int number, std::span<const Walker::Step> ends) {
    const PathRule& rule = trie.rules()[number];
    const float confidence = rule.Confidence();
    const float weight = -std::log1p(-confidence);
    const int length = rule.path.length();
    ++vote_;
    for (const Walker::Step& end : ends) {
      Tally& tally = TallyOf(end.entity);
      ++tally.paths;
      tally.walk += confidence / static_cast<float>(ends.size());
      if (std::exchange(tally.last_vote, vote_) == vote_) continue;
      tally.shortest = tally.rules++ == 0 ? length : std::min(tally.shortest, length);
      tally.any_rule += weight;
      for (float lesser = confidence; float& best : tally.best_rules)
        lesser = std::min(lesser, std::exchange(best, std::max(best, lesser)));
    }
  });
}

void Clues::AskPeers() {
  size_t room = kPeerGroups;
  size_t waiting = std::min(origin_.fans.size(), kPeerGroups);
  ForSomeOf(origin_.fans.size(), kPeerGroups, [&](size_t i) {
    const Origin::Fan& fan = origin_.fans[i];
    ForSomeOf(fan.entities.size(), room / waiting--, [&](size_t j) {
      --room;
      AskPeersOf(facts_.Answers(Along(Reversed(fan.way), fan.entities[j])));
    });
  });
}

void Clues::AskPeersOf(std::span<const int> peers) {
  float asked = 0;
  memory_.voted.clear();
  ForSomeOf(peers.size(), kPeersInAGroup, [&](size_t i) {
    const std::span<const int> answers = facts_.Answers(Along(way_, peers[i]));
    if (peers[i] == origin_.entity || answers.empty()) return;
    ++asked;
    ForSomeOf(answers.size(), kAnswersOfAPeer, [&](size_t j) {
      if (TallyOf(answers[j]).peers++ == 0) memory_.voted.push_back(answers[j]);
    });
  });
  peer_groups_ += asked > 0 ? 1 : 0;
  for (const int entity : memory_.voted) {
    Tally& tally = TallyOf(entity);
    const float confidence = static_cast<float>(std::exchange(tally.peers, 0)) / (asked + 2);
    tally.best_peers = std::max(tally.best_peers, confidence);
    tally.any_peers += confidence * confidence;
    tally.sum_peers += confidence;
  }
}

void Clues::MarkNeighbours() {
  size_t room = kNeighboursMarked;
  size_t waiting = origin_.fans.size();
  for (const Origin::Fan& fan : origin_.fans) {
    const size_t share = std::min(fan.entities.size(), room / waiting--);
    room -= share;
    // Forwards is the way of the question, from head to tail or back.
    ForSomeOf(fan.entities.size(), share, [&](size_t i) {
      memory_.Mark(fan.entities[i], fan.way % 2 == way_ % 2 ? kLinked : kLinkedBack);
    });
  }
  ForSomeOf(memory_.marked.size(), kNeighboursFollowed, [&](size_t i) {
    for (const Side side : kSides) {
      const std::span<const int> further = facts_.EdgesOf(memory_.marked[i], side).answers;
      ForSomeOf(further.size(), kEdgesFollowed,
                [&](size_t j) { memory_.Mark(further[j], kTwoSteps); });
    }
  });
}

void Clues::CollectTraits() {
  auto& traits = memory_.traits;
  traits.erase(traits.begin(), traits.end());  // Unlike clear, this keeps the memory.
  const std::span<const int> answers = origin_.Along(way_);
  const float stands_for = std::max(1.0F, static_cast<float>(answers.size()) / kAnswersSampled);
  ForSomeOf(answers.size(), kAnswersSampled, [&](size_t i) {
    for (const Side side : kSides) {
      const FactIndex::Edges edges = facts_.EdgesOf(answers[i], side);
      ForSomeOf(edges.answers.size(), kTraitsOfAnAnswer, [&](size_t j) {
        if (edges.answers[j] == origin_.entity) return;
        ++traits[{WayOf(edges.relations[j], side), edges.answers[j]}];
        memory_.Mark(edges.answers[j], kTrait);
      });
    }
  });
  for (auto& [trait, share] : traits) {
    // One answer of a sample is no proof of others, and not worth a lookup.
    const auto [way, entity] = trait;
    const auto bearers =
        static_cast<float>(share > 1 ? std::ssize(facts_.Answers(Along(Reversed(way), entity)))
                                     : facts_.Degree(entity));
    share = std::min(bearers, 1 + (share - 1) * stands_for) / (bearers + 3);
  }
}

void Clues::Spread() {
  std::vector<int>& reached = memory_.voted;
  const auto send = [&](std::span<const int> entities, float each) {
    if (each < kLeastSpread) return;
    for (const int entity : entities) {
      if (float& arriving = TallyOf(entity).arriving; std::exchange(arriving, arriving + each) == 0)
        reached.push_back(entity);
    }
  };
  reached.clear();
  for (const Origin::Fan& fan : origin_.fans) send(fan.entities, 1 / static_cast<float>(degree_));
  std::vector<std::pair<int, float>> leaving;
  for (int step = 1; step <= kSpreadSteps; ++step) {
    leaving.clear();
    for (const int entity : reached) {
      Tally& tally = TallyOf(entity);
      tally.spread += tally.arriving;
      leaving.emplace_back(entity, std::exchange(tally.arriving, 0));
    }
    reached.clear();
    for (const auto& [entity, amount] : leaving) {
      if (step == kSpreadSteps || entity == origin_.entity || amount < kLeastSpread) continue;
      for (const Side side : kSides)
        send(facts_.EdgesOf(entity, side).answers,
             amount / static_cast<float>(facts_.Degree(entity)));
    }
  }
}

std::vector<int> Clues::Suggest(size_t most, absl::FunctionRef<bool(int)> wanted) const {
  std::vector<std::pair<float, int>> strongest;
  strongest.reserve(memory_.tallies.size());
  for (const Tally& tally : std::span(memory_.tallies).subspan(1))
    strongest.emplace_back(
        tally.best_rules[0] + tally.any_rule / 8 + tally.best_peers / 4 + tally.spread / 8,
        tally.entity);
  std::ranges::make_heap(strongest);
  std::vector<int> chosen;
  for (; !strongest.empty() && chosen.size() < most; strongest.pop_back()) {
    std::ranges::pop_heap(strongest);
    if (wanted(strongest.back().second)) chosen.push_back(strongest.back().second);
  }
  return chosen;
}

void Clues::Describe(int entity, Row features) const {
  const Tally& tally = memory_.tallies[memory_.places[entity]];
  for (int i = 0; i < 3; ++i) features[feature::kBestRule + i] = LogOf(tally.best_rules[i]);
  features[feature::kBestRulePlain] = tally.best_rules[0];
  features[feature::kAnyRule] = LogOf(tally.any_rule);
  features[feature::kRules] = LogOfCount(tally.rules);
  features[feature::kPaths] = LogOfCount(tally.paths);
  features[feature::kWalk] = LogOf(10 * tally.walk);
  features[feature::kShortness] = tally.rules == 0 ? 0 : 1 / static_cast<float>(tally.shortest);
  features[feature::kBestPeers] = LogOf(tally.best_peers);
  features[feature::kAnyPeers] = LogOf(tally.any_peers);
  features[feature::kMeanPeers] = LogOf(tally.sum_peers / static_cast<float>(peer_groups_ + 1));

  uint8_t links = memory_.marks[entity];
  float common = 0;
  float rare = 0;
  float three_steps = 0;
  float best_trait = 0;
  float any_trait = 0;
  for (const Side side : kSides) {
    const FactIndex::Edges edges = facts_.EdgesOf(entity, side);
    const std::span<const int> neighbours = edges.answers;
    const float stands_for =
        std::max(1.0F, static_cast<float>(neighbours.size()) / kEdgesOfACandidate);
    ForSomeOf(neighbours.size(), kEdgesOfACandidate, [&](size_t i) {
      const uint8_t mark = memory_.marks[neighbours[i]];
      if (mark == 0 && neighbours[i] != origin_.entity) return;
      if ((mark & kTrait) != 0) {
        const auto found = memory_.traits.find({WayOf(edges.relations[i], side), neighbours[i]});
        const float share = found == memory_.traits.end() ? 0 : found->second;
        best_trait = std::max(best_trait, share);
        any_trait += share * share;
      }
      if (neighbours[i] == origin_.entity) {  // A hub has neighbours that are not marked.
        links |= static_cast<int>(side) == way_ % 2 ? kLinkedBack : kLinked;
      } else if ((mark & (kLinked | kLinkedBack)) != 0) {
        common += stands_for;
        rare += stands_for / static_cast<float>(facts_.Degree(neighbours[i]));
      } else {
        three_steps += (mark & kTwoSteps) != 0 ? stands_for : 0;
      }
    });
  }
  features[feature::kBestTrait] = LogOf(best_trait);
  features[feature::kAnyTrait] = LogOf(any_trait);
  features[feature::kSpread] = LogOf(20 * tally.spread);
  features[feature::kLinked] = (links & kLinked) != 0 ? 1 : 0;
  features[feature::kLinkedBack] = (links & kLinkedBack) != 0 ? 1 : 0;
  features[feature::kSelf] = entity == origin_.entity ? 1 : 0;
  features[feature::kCommonNeighbours] = LogOfCount(common);
  features[feature::kRareNeighbours] = LogOf(rare);
  features[feature::kThreeSteps] = LogOfCount(three_steps);

  const size_t answered = facts_.Answers(Along(Reversed(way_), entity)).size();
  features[feature::kDegree] = LogOfCount(facts_.Degree(entity));
  features[feature::kTimesAnswered] = LogOfCount(answered);
  features[feature::kNeverAnswered] = answered == 0 ? 1 : 0;
  features[feature::kTimesAsked] = LogOfCount(facts_.Answers(Along(way_, entity)).size());
  features[feature::kAnchorDegree] = LogOfCount(degree_);
  features[feature::kKnownAnswers] = LogOfCount(origin_.Along(way_).size());
}

}  // namespace kgserve
