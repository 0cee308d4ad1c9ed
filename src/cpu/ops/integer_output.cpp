#include "cpu/ops/integer_output.h"

#include "base/math.h"
#include "cpu/ops/bytes.h"
#include "cpu/ops/ops.h"

namespace skiff::cpu {
namespace {

/// As many as in Conv, activation, residual, activation.
constexpr int kMaxFollowers = 3;
/// With more, staging a plane at a time costs more than a Quantize of its own.
constexpr int64_t kMaxPlanes = 4;

bool is_integer_product(const Node& node) {
  return epilogue_of(node.op) != nullptr && integers_of(node.op) != nullptr;
}

/// The operands through which a node may follow a product.
size_t followed_operands(const Graph& graph, const Node& node) {
  if (!node.is<op::QuantizedBinary>())
    return node.is<op::LookupTable>() || node.is<op::Quantize>() ? 1 : 0;
  return graph.shape(node.inputs[0]) == graph.shape(node.inputs[1]) ? 2 : 0;
}

/// The nodes from a product to `node`, or none. Of two products it takes the later.
Nodes trace_to_product(const Region& region, const Node& node, int followers) {
  if (is_integer_product(node)) return {&node};
  Nodes best;
  for (size_t slot = 0; followers > 0 && slot < followed_operands(region.graph, node); ++slot) {
    const Node* producer = region.private_producer(node.inputs[slot]);
    if (producer == nullptr) continue;
    Nodes path = trace_to_product(region, *producer, followers - 1);
    if (!path.empty() && (best.empty() || path[0] > best[0])) best = std::move(path);
  }
  if (!best.empty()) best.push_back(&node);
  return best;
}

IntegerOutput::Columns scale_columns(const IntegerMath& math, int64_t count) {
  const int64_t padded = count + kMaxLanes;
  IntegerOutput::Columns columns{std::vector<float>(padded), std::vector<int32_t>(padded)};
  for (int64_t i = 0; i < count; ++i) {
    const float given = math.factors[math.factors.size() == 1 ? 0 : i];
    const Factor factor =
        math.result == DType::kInt8 ? Factor::of(FixedPointMultiplier::of(given)) : Factor{given};
    columns.factors[i] = factor.value;
    columns.early_shifts[i] = factor.early_shift;
  }
  return columns;
}

/// Bytes lie after the floats that they may be made from.
int8_t* spare_for_bytes(void* spare, const Area& area, bool after_floats) {
  return static_cast<int8_t*>(spare) +
         (after_floats ? 4 * area.rows.count * area.columns.count : 0);
}

}  // namespace

IntegerChain::IntegerChain(const Region& region, const Node& last) {
  const Nodes path = trace_to_product(region, last, kMaxFollowers);
  if (path.empty()) return;
  product = path[0];
  followers.assign(path.begin() + 1, path.end());

  const auto* conv = product->as<op::Conv>();
  const Node* before = region.private_producer(product->inputs[0]);
  if (conv != nullptr && conv->groups == 1 && before != nullptr && before->is<op::Quantize>() &&
      region.graph.shape(product->inputs[0])[1] <= kMaxPlanes) {
    quantize = before;
  }
}

Nodes match_integer_product(const Region& region, const Node& node) {
  const IntegerChain chain(region, node);
  if (chain.product == nullptr) return {};
  Nodes absorbed = chain.followers;
  absorbed.insert(absorbed.begin(), chain.product);
  absorbed.pop_back();
  if (chain.quantize != nullptr) absorbed.push_back(chain.quantize);
  return absorbed;
}

IntegerOutput::IntegerOutput(Planner& planner, const IntegerChain& chain, const Folding& folding)
    : kernels_(&planner.integer_kernels()),
      gives_floats_(integers_of(chain.product->op)->result == DType::kFloat32),
      levels_(integers_of(chain.product->op)->bounds),
      columns_(std::make_shared<const Columns>(
          scale_columns(*integers_of(chain.product->op), folding.columns()))),
      bias_(planner.read_dense(chain.product->inputs[op::kBiasSlot])) {
  if (gives_floats_) epilogue_ = {planner, *chain.product, folding, Epilogue::Fused::kNothing};
  ValueId value = chain.product->output();
  ValueId spent = kNone;
  for (const Node* node : chain.followers) {
    if (const auto* combine = node->as<op::QuantizedBinary>()) {
      Combination how = combination_of(*combine);
      const bool is_first = node->inputs[0] == value;
      if (!is_first) {
        std::swap(how.zeros[0], how.zeros[1]);
        std::swap(how.weights[0], how.weights[1]);
      }
      spent = node->inputs[is_first ? 1 : 0];
      followers_.push_back({Follower::kCombine, planner.read(spent, folding), how});
    } else if (node->is<op::LookupTable>()) {
      followers_.push_back({Follower::kLookup, {planner.read_dense(node->inputs[1])}});
    } else {
      followers_.push_back({Follower::kQuantize, {}, {}, quantization_of(planner.graph, *node)});
    }
    value = node->output();
  }
  grid_ = planner.write(value, folding, spent);
}

IntegerOutput::Place IntegerOutput::place(const Task& task, const Area& area, void* spare) const {
  if (!followers_.empty()) return {spare, area.columns.count};
  if (gives_floats_) return {grid_.at(task, area), grid_.row_stride};
  return {grid_.at<int8_t>(task, area), grid_.row_stride};
}

void IntegerOutput::follow(const Task& task, const Area& area, void* spare) const {
  if (epilogue_.has_rest()) {
    const Place own = place(task, area, spare);
    epilogue_.finish(task, area, static_cast<float*>(own.data), own.stride);
  }
  const int64_t columns = area.columns.count;
  int8_t* bytes = spare_for_bytes(spare, area, gives_floats_);
  for (const Follower& follower : followers_) {
    const bool is_last = &follower == &followers_.back();
    const BytePatch to{is_last ? grid_.at<int8_t>(task, area) : bytes,
                       is_last ? grid_.row_stride : columns, area.rows.count, columns};
    const Grid& operand = follower.operand;
    if (follower.kind == Follower::kCombine) {
      kernels_->bytes.combine(follower.combination, {bytes, columns},
                              {operand.at<int8_t>(task, area), operand.row_stride}, to);
    } else if (follower.kind == Follower::kLookup) {
      kernels_->bytes.lookup(task.at<int8_t>(operand.origin), bytes, columns, to);
    } else {
      kernels_->bytes.quantize(follower.quantization, static_cast<float*>(spare), columns, to);
    }
  }
}

void IntegerOutput::finish(const Task& task, const Area& area, int32_t* sums, int64_t stride,
                           void* spare) const {
  const SumKernels& kernels = kernels_->products.sums;
  const SumBlock block{sums, stride, area.rows.count, area.columns.count};
  const float* factors = &columns_->factors[area.columns.first];
  const Place own = place(task, area, spare);
  if (gives_floats_) {
    kernels.to_floats(block, factors, static_cast<float*>(own.data), own.stride);
  } else {
    kernels.requantize(block, factors, &columns_->early_shifts[area.columns.first], levels_,
                       static_cast<int8_t*>(own.data), own.stride);
  }
  follow(task, area, spare);
}

}  // namespace skiff::cpu
