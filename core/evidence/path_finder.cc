#include "core/evidence/path_finder.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "core/evidence/walker.h"

namespace kgserve {
namespace {

// Of a tree's levels: the first is continued, so it must leave its nodes room.
constexpr std::array<size_t, 3> kWidths = {256, 3072, 3072};
constexpr size_t kMostJoins = 2048;

}  // namespace

std::vector<Path> PathFinder::Between(int from, int to, int64_t& work) {
  std::vector<Path> paths;
  for (const auto [relation, reversed] : facts_.Links(from, to)) {
    paths.emplace_back().ways[0] = WayOf(relation, reversed ? Side::kHead : Side::kTail);
    if (from == to) paths.push_back(paths.back().Backwards());
  }
  if (longest_ > 1 && from != to) {
    // The deeper tree grows from the end with fewer facts, of which it then misses fewer.
    const bool turned = facts_.Degree(from) > facts_.Degree(to);
    Grow(turned ? to : from, turned ? from : to, (longest_ + 1) / 2, front_);
    Grow(turned ? from : to, turned ? to : from, longest_ / 2, back_);
    absl::flat_hash_map<int, int> latest;  // Of the nodes of `back_` at each entity, as a list.
    std::vector<int> earlier(back_.size());
    for (int node = 1; node < std::ssize(back_); ++node)
      earlier[node] = std::exchange(latest[back_[node].entity], node);

    const size_t direct = paths.size();
    for (int node = 1; node < std::ssize(front_) && paths.size() < kMostJoins; ++node) {
      const auto met = latest.find(front_[node].entity);
      for (int other = met == latest.end() ? 0 : met->second; other != 0; other = earlier[other]) {
        // A path is split in just one way: in the middle, or just past it.
        const int lead = front_[node].depth - back_[other].depth;
        if (lead == 0 || lead == 1) Join(node, other, paths);
      }
    }
    if (turned) {
      for (Path& path : std::span(paths).subspan(direct)) path = path.Backwards();
    }
    work += std::ssize(front_) + 3 * std::ssize(back_) + 10 * std::ssize(paths);
  }
  work += 10;
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

void PathFinder::Grow(int root, int avoided, int depth, std::vector<Node>& tree) const {
  tree.assign(1, {root, kUnknown, kUnknown, 0});
  for (size_t level = 0, first = 0; static_cast<int>(level) < depth; ++level) {
    const size_t end = tree.size();
    // A tree of one level is not continued.
    const size_t width = depth == 1 ? kWidths.back() : kWidths[level];
    for (size_t parent = first; parent < end; ++parent) {
      const std::array sides = {facts_.EdgesOf(tree[parent].entity, Side::kTail),
                                facts_.EdgesOf(tree[parent].entity, Side::kHead)};
      const size_t tails = sides[0].answers.size();
      ForSomeOf(tails + sides[1].answers.size(), (width - (tree.size() - end)) / (end - parent),
                [&](size_t edge) {
                  const int side = edge < tails ? 0 : 1;
                  const size_t at = edge - side * tails;
                  const int entity = sides[side].answers[at];
                  if (entity != avoided && entity != root)
                    tree.push_back({entity, WayOf(sides[side].relations[at], kSides[side]),
                                    static_cast<int>(parent), static_cast<int>(level) + 1});
                });
    }
    first = end;
  }
}

void PathFinder::Join(int front, int back, std::vector<Path>& paths) const {
  Path path;
  std::array<int, Path::kLongest> inner = {};
  const int length = front_[front].depth + back_[back].depth;
  for (int node = front; node != 0; node = front_[node].parent) {
    path.ways[front_[node].depth - 1] = front_[node].way;
    inner[front_[node].depth - 1] = front_[node].entity;
  }
  for (int node = back; node != 0; node = back_[node].parent) {
    path.ways[length - back_[node].depth] = Reversed(back_[node].way);
    inner[length - back_[node].depth - 1] = back_[node].entity;
  }
  for (int i = 1; i < length - 1; ++i) {
    if (std::count(inner.begin(), inner.begin() + i, inner[i]) > 0) return;
  }
  paths.push_back(path);
}

}  // namespace kgserve
