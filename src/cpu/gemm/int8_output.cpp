#include "cpu/gemm/int8_output.h"

#include "cpu/elementwise/map.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// As many as in Conv, activation, residual, activation.
constexpr int kMaxFollowers = 3;
/// With more, packing a plane at a time costs more than a Quantize of its own.
constexpr int64_t kMaxPlanes = 4;

/// The operands through which a node may follow a GEMM.
size_t followed_operands(const Graph& graph, const Node& node) {
  if (!node.is<op::QuantizedBinary>())
    return node.is<op::LookupTable>() || node.is<op::Quantize>() ? 1 : 0;
  return graph.shape(node.inputs[0]) == graph.shape(node.inputs[1]) ? 2 : 0;
}

/// The nodes from an int8 GEMM to `node`, or none. Of two GEMMs it takes the later.
Nodes trace_to_gemm(const Planner& planner, const Node& node, int followers) {
  if (epilogue_of(node.op) != nullptr && integers_of(node.op) != nullptr) return {&node};
  Nodes best;
  for (size_t slot = 0; followers > 0 && slot < followed_operands(planner.graph, node); ++slot) {
    const Node* producer = planner.private_producer(node.inputs[slot]);
    if (producer == nullptr) continue;
    Nodes path = trace_to_gemm(planner, *producer, followers - 1);
    if (!path.empty() && (best.empty() || path[0] > best[0])) best = std::move(path);
  }
  if (!best.empty()) best.push_back(&node);
  return best;
}

}  // namespace

GemmChain::GemmChain(const Planner& planner, const Node& last) {
  const Nodes path =
      epilogue_of(last.op) != nullptr ? Nodes{&last} : trace_to_gemm(planner, last, kMaxFollowers);
  if (path.empty()) return;
  gemm = path[0];
  followers.assign(path.begin() + 1, path.end());

  const auto* conv = gemm->as<op::Conv>();
  const Node* before = planner.private_producer(gemm->inputs[0]);
  if (conv != nullptr && conv->groups == 1 && before != nullptr && before->is<op::Quantize>() &&
      planner.graph.shape(gemm->inputs[0])[1] <= kMaxPlanes) {
    quantize = before;
  }
}

Nodes match_int8_chain(const Planner& planner, const Node& node) {
  const GemmChain chain(planner, node);
  if (chain.gemm == nullptr) return {};
  Nodes absorbed = chain.followers;
  absorbed.insert(absorbed.begin(), chain.gemm);
  absorbed.pop_back();
  if (chain.quantize != nullptr) absorbed.push_back(chain.quantize);
  return absorbed;
}

void plan_int8_chain(Planner& planner, const Node& node) {
  const Node& gemm = *GemmChain(planner, node).gemm;
  if (gemm.is<op::Conv>()) return plan_int8_convolution(planner, node);
  gemm.is<op::MatMul>() ? plan_int8_matmul(planner, node) : plan_int8_conv_transpose(planner, node);
}

Int8Output::Int8Output(Planner& planner, const GemmChain& chain, const Folding& folding,
                       int64_t most_elements)
    : kernels_(&planner.int8_kernels()),
      gives_floats_(chain.math().result == DType::kFloat32),
      bounds_(chain.math().bounds),
      scales_(folding.columns() + kMaxLanes),
      early_shifts_(scales_.size()),
      spare_(planner.scratch<int8_t>(
          chain.followers.empty() ? 0 : (gives_floats_ ? kFloatBytes + 1 : 1) * most_elements)),
      bias_(planner.read_dense(chain.gemm->inputs[op::kBiasSlot])) {
  const std::vector<float>& factors = chain.math().factors;
  for (int64_t i = 0, columns = folding.columns(); i < columns; ++i) {
    const float given = factors[factors.size() == 1 ? 0 : i];
    const RequantScale scale = gives_floats_ ? RequantScale{given} : RequantScale::of(given);
    scales_[i] = scale.value;
    early_shifts_[i] = scale.early_shift;
    shifts_early_ = shifts_early_ || scale.early_shift > 0;
  }
  if (gives_floats_) epilogue_ = {planner, *chain.gemm, folding, Epilogue::Fused::kNothing};
  ValueId value = chain.gemm->output();
  ValueId spent = kNone;
  for (const Node* node : chain.followers) {
    if (const auto* binary = node->as<op::QuantizedBinary>()) {
      BinaryParams how = binary_params(*binary);
      const bool is_first = node->inputs[0] == value;
      if (!is_first) {
        std::swap(how.zeros[0], how.zeros[1]);
        std::swap(how.weights[0], how.weights[1]);
      }
      spent = node->inputs[is_first ? 1 : 0];
      followers_.push_back({Follower::kBinary, planner.read(spent, folding), how});
    } else if (node->is<op::LookupTable>()) {
      followers_.push_back({Follower::kLut, {planner.read_dense(node->inputs[1])}});
    } else {
      followers_.push_back({Follower::kQuantize, {}, {}, quantize_params(planner.graph, *node)});
    }
    value = node->output();
  }
  grid_ = planner.write(value, folding, spent);
}

bool Int8Output::starts_with_addend(int64_t group_columns) const {
  if (followers_.empty() || followers_[0].kind != Follower::kBinary) return false;
  const BinaryParams& how = followers_[0].binary;
  return !how.multiplies && how.scale.early_shift == 0 && group_columns % kernels_->lanes == 0;
}

void Int8Output::follow(const Task& task, const Area& area, size_t done) const {
  if (epilogue_.has_rest()) {
    const Patch own = place<float>(task, area);
    epilogue_.finish(task, area, own.out, own.stride);
  }
  const int64_t columns = area.columns.count;
  int8_t* spare = task.at(spare_);
  int8_t* values = spare + (gives_floats_ ? kFloatBytes * area.rows.count * columns : 0);
  for (const Follower& follower : std::span(followers_).subspan(done)) {
    const bool is_last = &follower == &followers_.back();
    const Int8Patch to{is_last ? grid_.at<int8_t>(task, area) : values,
                       is_last ? grid_.row_stride : columns, area.rows.count, columns};
    const Grid& operand = follower.operand;
    if (follower.kind == Follower::kBinary) {
      kernels_->elementwise.binary(follower.binary, {values, columns},
                                   {operand.at<int8_t>(task, area), operand.row_stride}, to);
    } else if (follower.kind == Follower::kLut) {
      kernels_->elementwise.lut(task.at<int8_t>(operand.origin), values, columns, to);
    } else {
      kernels_->elementwise.quantize(follower.quantization, reinterpret_cast<float*>(spare),
                                     columns, to);
    }
  }
}

void Int8Output::finish(const Task& task, const Area& area, int32_t* sums, int64_t stride) const {
  const SumBlock block{sums, stride, area.rows.count, area.columns.count};
  const float* scales = &scales_[area.columns.first];
  if (gives_floats_) {
    const Patch own = place<float>(task, area);
    kernels_->sums.to_floats(block, scales, own.out, own.stride);
  } else {
    const Int8Patch own = place<int8_t>(task, area);
    kernels_->sums.requantize(block, scales, &early_shifts_[area.columns.first], bounds_, own.out,
                              own.stride);
  }
  follow(task, area);
}

}  // namespace skiff::cpu
