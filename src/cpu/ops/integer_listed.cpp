// A 1 x 1 convolution in int8 whose input is never negative, as after a ReLU, and so has many
// zeros to skip: see integer_kernels/listed_gemm.cpp. A task lists a block of pixels, and then
// takes each block of columns through those lists.
#include "cpu/ops/copy.h"
#include "cpu/ops/integer_product.h"

namespace skiff::cpu {
namespace {

/// Their sums stay in L1 beside one list's share of the weights.
constexpr int64_t kListedRows = 64;
/// With fewer of either, the lists cost more than they saved on a Zen 1.
constexpr int64_t kFewestListedColumns = 32;
constexpr int64_t kFewestListedChannels = 56;

/// For each block of columns, ListedWeights::data.
Address pack_listed(Planner& planner, ValueId id, const ConvSizes& sizes) {
  const ListedKernels& kernels = planner.integer_kernels().products.listed;
  const int64_t depth = sizes.inputs;
  const auto pack = [&](const float* source, float* packed, int64_t block) {
    const int64_t first = block * kBlockColumns;
    const int64_t count = std::min(kBlockColumns, sizes.outputs - first);
    const int64_t width = round_up(count, ListedKernels::kColumns);
    int8_t* weights = reinterpret_cast<int8_t*>(packed) + first * depth;
    if (count < width) std::fill_n(weights, width * depth, 0);
    transpose(reinterpret_cast<const int8_t*>(source) + first * depth, depth, count, depth, weights,
              width);
    kernels.arrange(weights, width * depth);
  };
  return planner.pack(id, "cpu int8 listed",
                      round_up(sizes.outputs, ListedKernels::kColumns) * depth / 4,
                      ceil_div(sizes.outputs, kBlockColumns), pack);
}

class ListedProduct {
 public:
  [[gnu::cold]] ListedProduct(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes,
                              const Folding& folding)
      : kernels_(&planner.integer_kernels().products.listed),
        depth_(sizes.inputs),
        weight_bytes_(round_up(sizes.outputs, ListedKernels::kColumns) * depth_),
        tiling_{folding.batches(), {folding.rows()}, {sizes.outputs, kBlockColumns}},
        input_(planner.read(chain.product->inputs[0],
                            folding.of(planner.graph.shape(chain.product->inputs[0])))),
        weights_(pack_listed(planner, chain.product->inputs[1], sizes)),
        output_(planner, chain, folding) {
    tiling_.rows.refine(ceil_div(folding.rows(), kListedRows));
    // About 20 weights in a cycle, where half of the input is zero.
    share_product(planner, tiling_, (folding.rows() + 4) * weight_bytes_ / 20, weight_bytes_ / 4);
    const int64_t rows = tiling_.rows.most();
    values_ = scratch_.add(RowLists::room(rows, depth_));
    places_ = scratch_.add(RowLists::room(rows, depth_));
    ends_ = scratch_.add(4 * rows * ceil_div(depth_, ListedKernels::kDepth));
    sums_ = scratch_.add(4 * rows * kBlockColumns);
    spare_ = scratch_.add(IntegerOutput::spare_bytes(rows * kBlockColumns));
  }

  int64_t tasks() const { return tiling_.tasks(); }
  int64_t scratch_floats() const { return scratch_.floats(); }

  void run(const Task& task) const {
    const auto [image, rows, columns] = tiling_.area(task.index);
    const RowLists lists{ScratchParts::at<uint8_t>(task, values_),
                         ScratchParts::at<uint8_t>(task, places_),
                         ScratchParts::at<int32_t>(task, ends_)};
    kernels_->list(
        {input_.at<int8_t>(task, image, rows.first), input_.row_stride, rows.count, depth_}, lists);
    auto* sums = ScratchParts::at<int32_t>(task, sums_);
    for (int64_t first = columns.first; first < columns.end(); first += kBlockColumns) {
      const Range block{first, std::min(kBlockColumns, columns.end() - first)};
      const int64_t stride = round_up(block.count, ListedKernels::kColumns);
      kernels_->multiply(lists,
                         {task.at<int8_t>(weights_) + first * depth_, depth_,
                          weight_bytes_ - first * depth_, output_.bias(task, first)},
                         {sums, stride, rows.count, block.count});
      output_.finish(task, {image, rows, block}, sums, stride, task.scratch + spare_);
    }
  }

 private:
  const ListedKernels* kernels_;
  int64_t depth_;
  int64_t weight_bytes_;
  Tiling tiling_;
  Grid input_;
  Address weights_;
  IntegerOutput output_;
  ScratchParts scratch_;
  int64_t values_ = 0;
  int64_t places_ = 0;
  int64_t ends_ = 0;
  int64_t sums_ = 0;
  int64_t spare_ = 0;
};

}  // namespace

[[gnu::cold]] bool try_integer_listed(Planner& planner, const IntegerChain& chain,
                                      const ConvSizes& sizes) {
  const Node& node = *chain.product;
  const IntegerMath& math = *integers_of(node.op);
  if (planner.integer_kernels().products.listed.multiply == nullptr || !sizes.is_pointwise() ||
      sizes.groups > 1 || math.zero != INT8_MIN || math.second_zero != 0 ||
      !planner.graph.is_constant(node.inputs[1]) || sizes.outputs < kFewestListedColumns ||
      sizes.inputs < kFewestListedChannels ||
      RowLists::room(kListedRows, sizes.inputs) > INT32_MAX) {
    return false;
  }
  add_product<ListedProduct>(planner, "conv_listed", chain, sizes,
                             fold_pixels(planner, node, sizes));
  return true;
}

}  // namespace skiff::cpu
