#include "cpu/schedule/arena_layout.h"

#include "backend/memory_planner.h"

namespace skiff::cpu {
namespace {

/// A block waits for another tenant for so many layers, and takes one within this factor of its
/// size.
constexpr int kLayersInCache = 12;
constexpr int64_t kMostSizeRatio = 4;

/// The life of a buffer, or of all that take turns in a block, by the positions of layers.
struct Tenancy {
  int64_t bytes = 0;
  int first = -1;
  int last = -1;
  int branch = -1;  ///< the one that holds all its users, if any does
};

/// Other branches may be anywhere in their fork, so to them a life in one lasts through all of it.
Tenancy through_forks(Tenancy life, const Layers& layers) {
  life.first = static_cast<int>(layers.in_order[life.first].fork.first);
  life.last = static_cast<int>(layers.in_order[life.last].fork.end() - 1);
  return life;
}

/// The life of each buffer that is used, which it lists in `used` as it meets them.
std::vector<Tenancy> find_lives(const Layers& layers, std::span<const int64_t> sizes,
                                std::vector<ArenaLayout::Placement>& used) {
  std::vector<Tenancy> lives(sizes.size());
  for (int position = 0; position < std::ssize(layers.in_order); ++position) {
    const Layer& layer = layers.in_order[position];
    for (const BufferUse& use : layers.uses_of(layer)) {
      if (sizes[use.buffer] < 0) continue;
      Tenancy& life = lives[use.buffer];
      if (life.first < 0) {
        life = {sizes[use.buffer], position, position, layer.branch};
        used.push_back({use.buffer, 0});
      }
      life.last = position;
      if (life.branch != layer.branch) life.branch = -1;
    }
  }
  return lives;
}

class SharedBlocks {
 public:
  explicit SharedBlocks(int64_t cached_bytes) : cached_bytes_(cached_bytes) {}

  /// Returns the number of the block: of those that suit, the one that was left last.
  size_t move_in(const Tenancy& life) {
    if (life.bytes > cached_bytes_) return add(life);
    std::erase_if(open_,
                  [&](size_t block) { return all[block].last + kLayersInCache < life.first; });
    Tenancy* best = nullptr;
    for (const size_t block : open_) {
      if (suits(all[block], life) && (best == nullptr || all[block].last > best->last))
        best = &all[block];
    }
    if (best == nullptr) return open_.emplace_back(add(life));
    best->bytes = std::max(best->bytes, life.bytes);
    best->last = life.last;
    return static_cast<size_t>(best - all.data());
  }

  std::vector<Tenancy> all;

 private:
  static bool suits(const Tenancy& block, const Tenancy& life) {
    return block.last < life.first && block.branch == life.branch &&
           std::max(block.bytes, life.bytes) <= kMostSizeRatio * std::min(block.bytes, life.bytes);
  }
  size_t add(const Tenancy& life) {
    all.push_back(life);
    return all.size() - 1;
  }

  int64_t cached_bytes_;
  std::vector<size_t> open_;
};

}  // namespace

ArenaLayout lay_out_arena(const Layers& layers, std::span<const int64_t> sizes,
                          int64_t cached_bytes) {
  ArenaLayout layout;
  const std::vector<Tenancy> lives = find_lives(layers, sizes, layout.placements);
  SharedBlocks shared(cached_bytes);
  std::vector<size_t> block_of;
  block_of.reserve(layout.placements.size());
  for (const ArenaLayout::Placement& placement : layout.placements) {
    const Tenancy& life = lives[placement.buffer];
    block_of.push_back(shared.move_in(life.branch < 0 ? through_forks(life, layers) : life));
  }

  std::vector<ArenaBlock> blocks;
  blocks.reserve(shared.all.size());
  for (const Tenancy& block : shared.all) {
    const Tenancy whole = through_forks(block, layers);
    blocks.push_back({whole.bytes, whole.first, whole.last});
  }
  layout.bytes = place_blocks(blocks);
  for (size_t i = 0; i < block_of.size(); ++i) {
    const ArenaBlock& block = blocks[block_of[i]];
    const int64_t margin = (block.bytes - sizes[layout.placements[i].buffer]) / 2;
    layout.placements[i].offset = block.offset + margin / kAlignment * kAlignment;
  }
  return layout;
}

}  // namespace skiff::cpu
