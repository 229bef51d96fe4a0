#include "core/evidence/walker.h"

#include <algorithm>

namespace kgserve {
namespace {

constexpr int kLookupWork = 6;

}  // namespace

Origin Origin::Of(int entity, const FactIndex& facts) {
  Origin origin = {entity, {}};
  for (const Side side : kSides) {
    facts.ForEachQuestionOf(entity, side,
                            [&](const Question& question, std::span<const int> answers) {
                              origin.fans.push_back({WayOf(question), answers});
                            });
  }
  std::ranges::sort(origin.fans, {}, &Fan::way);
  return origin;
}

std::span<const int> Origin::Along(int way) const {
  const auto found = std::ranges::lower_bound(fans, way, {}, &Fan::way);
  return found != fans.end() && found->way == way ? found->entities : std::span<const int>();
}

RuleTrie::RuleTrie(std::span<const PathRule> rules) : rules_(rules) {
  std::vector<int> open;  // The nodes of the last path.
  for (int rule = 0; rule < std::ssize(rules); ++rule) {
    const Path& path = rules[rule].path;
    size_t shared = 0;
    while (shared < open.size() && nodes_[open[shared]].way == path.ways[shared]) ++shared;
    open.resize(shared);
    while (std::ssize(open) < path.length()) {
      nodes_.push_back({path.ways[open.size()], kUnknown, 0});
      open.push_back(static_cast<int>(nodes_.size()) - 1);
    }
    nodes_[open.back()].rule = rule;
    for (const int node : open) nodes_[node].end = static_cast<int>(nodes_.size());
  }
}

int64_t Walker::Walk(const Origin& origin, const RuleTrie& trie, Visitor visit, int target) {
  origin_ = &origin;
  nodes_ = trie.nodes();
  target_ = target;
  work_ = 0;
  steps_.assign(1, {origin.entity, kUnknown});
  Descend(0, static_cast<int>(nodes_.size()), 0, 1, visit);
  return work_;
}

// Continues the `count` paths that end at steps_[first] and after, by each of some sibling nodes.
void Walker::Descend(int first_node, int end_node, size_t first, size_t count, Visitor visit) {
  const size_t begin = steps_.size();
  const auto show = [&](int rule) {
    if (steps_.size() > begin) visit(rule, std::span(steps_).subspan(begin));
  };
  for (int i = first_node; i < end_node && work_ < limits_.work; i = nodes_[i].end) {
    const auto [way, rule, end] = nodes_[i];
    if (target_ != kUnknown && rule != kUnknown) {
      ForSomeOf(count, limits_.continued, [&, way = way](size_t j) {
        if (std::ranges::binary_search(FanOf(first + j, way), target_) &&
            Extends(first + j, target_))
          steps_.push_back({target_, static_cast<int>(first + j)});
      });
      show(rule);
      steps_.resize(begin);
      if (end == i + 1) continue;
    }

    // Each path may take an equal share of the room that those before it have left.
    const size_t room = rule == kUnknown ? limits_.continued : limits_.ends;
    size_t waiting = std::min(count, limits_.continued);
    ForSomeOf(count, limits_.continued, [&, way = way](size_t j) {
      const std::span<const int> fan = FanOf(first + j, way);
      const size_t share = (room - (steps_.size() - begin)) / waiting--;
      work_ += static_cast<int64_t>(std::min(share, fan.size()));
      ForSomeOf(fan.size(), share, [&](size_t k) {
        if (Extends(first + j, fan[k])) steps_.push_back({fan[k], static_cast<int>(first + j)});
      });
    });
    if (target_ == kUnknown && rule != kUnknown) show(rule);
    if (steps_.size() > begin) Descend(i + 1, end, begin, steps_.size() - begin, visit);
    steps_.resize(begin);
  }
}

std::span<const int> Walker::FanOf(size_t step, int way) {
  work_ += kLookupWork;
  return step == 0 ? origin_->Along(way) : facts_.Answers(Along(way, steps_[step].entity));
}

// A first step may be a self-loop, but then it is the last.
bool Walker::Extends(size_t step, int entity) const {
  if (step == 0) return true;
  if (steps_[step].entity == steps_[0].entity) return false;
  for (auto at = static_cast<int>(step); at != kUnknown; at = steps_[at].before) {
    if (steps_[at].entity == entity) return false;
  }
  return true;
}

std::vector<int> Walker::Trace(const Step& last) const {
  std::vector<int> entities = {last.entity};
  for (int at = last.before; at != kUnknown; at = steps_[at].before)
    entities.push_back(steps_[at].entity);
  std::ranges::reverse(entities);
  return entities;
}

}  // namespace kgserve
