// The three ways to FlashAttention: the operator in a plan, the operator with no plan, and the
// composite of MatMul, Softmax and MatMul.
#include "cpu/attention/attention.h"

#include <cmath>
#include <optional>

#include "backend/matmul_shapes.h"
#include "cpu/attention/flash_attention.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// The operands of an op::Attention, in slot order, and then its result.
struct AttentionGrids {
  using enum op::Attention::Slot;
  static constexpr size_t kResult = kSinks + 1;

  /// One in all, or one for each batch entry.
  static int64_t integer_at(const Task& task, const Grid& list, int64_t entry, int64_t absent) {
    if (!list.origin) return absent;
    const int64_t index = entry * list.column_stride;
    return list.dtype == DType::kInt32 ? task.at<int32_t>(list.origin)[index]
                                       : task.at<int64_t>(list.origin)[index];
  }

  template <class T>
  HeadMatrices<T> matrices(const Task& task, size_t slot, int64_t first_head) const {
    const Grid& grid = grids[slot];
    if (!grid.origin) return {};
    const int64_t next = sizes.heads > 1 ? first_head + 1 : first_head;
    return {grid.at<T>(task, first_head), grid.offset(next) - grid.offset(first_head),
            grid.row_stride};
  }

  HeadGroup group(const Task& task, int64_t index) const {
    constexpr int64_t kFar = INT64_MAX / 4;  // a position to which any token can be added
    const int64_t head = index * sizes.heads;
    const int64_t entry = index / groups_in_entry;
    const float* sinks = task.at(grids[kSinks].origin);
    return {.queries = matrices<const float>(task, kQueries, head),
            .keys = {grids[kKeys].at(task, index), grids[kKeys].row_stride},
            .values = {grids[kValues].at(task, index), grids[kValues].row_stride},
            .result = matrices<float>(task, kResult, head),
            .length =
                std::clamp<int64_t>(integer_at(task, grids[kLengths], entry, kFar), 0, sizes.keys),
            .first = std::min(integer_at(task, grids[kFirst], entry, 0), kFar),
            .bias = matrices<const float>(task, kBias, head),
            .bias_advances = grids[kBias].column_stride != 0,
            .sinks = sinks != nullptr ? sinks + index % groups_in_entry * sizes.heads : nullptr};
  }

  AttentionSizes sizes;
  int64_t groups_in_entry;
  std::array<Grid, kResult + 1> grids;
};

/// `shape_of(slot)` is null for an absent operand. `lay(slot, folding)` folds one, broadcast.
template <class ShapeOf, class Lay>
AttentionGrids attention_grids(const ShapeOf& shape_of, const Lay& lay) {
  using enum op::Attention::Slot;
  const Shape& q = *shape_of(kQueries);
  const Shape& v = *shape_of(kValues);
  const Shape* bias = shape_of(kBias);
  const int64_t keys = bias != nullptr ? keys_under_bias(*bias, v[2]) : v[2];
  AttentionGrids all{{v[0] * v[1], q[1] / v[1], q[2], keys, q[3], v[3]}, v[1]};
  for (const size_t slot : {kQueries, kKeys, kValues}) {
    all.grids[slot] = lay(slot, Folding::matrices(*shape_of(slot)));
  }
  if (bias != nullptr) {
    const int64_t columns = bias->rank() > 0 ? bias->back() : 1;
    all.grids[kBias] = lay(kBias, Folding::matrices({q[0], q[1], q[2], columns}));
    if (columns == 1) all.grids[kBias].column_stride = 0;
  }
  for (const size_t slot : {kLengths, kFirst, kSinks}) {
    const Shape* list = shape_of(slot);
    if (list == nullptr) continue;
    all.grids[slot] = lay(slot, Folding::flat(*list));
    if (list->elements() == 1) all.grids[slot].column_stride = 0;
  }
  all.grids[AttentionGrids::kResult] =
      lay(AttentionGrids::kResult, Folding::matrices({q[0], q[1], q[2], v[3]}));
  return all;
}

/// An epilogue that is scores * scale + bias, as nearly all are.
struct ScaleAndBias {
  float scale = 1;
  ValueId bias = kNone;
};

std::optional<ScaleAndBias> as_scale_and_bias(const Node& scoring) {
  const std::vector<Term>& terms = epilogue_of(scoring.op)->terms;
  ScaleAndBias found;
  if (terms.empty()) return found;
  const Term* term = &terms.back();
  // Steps down to the other argument, if one is what `takes` wants.
  const auto peel = [&](bool commutes, const auto& takes) {
    for (int side = 1; side >= (commutes ? 0 : 1); --side) {
      if (!takes(terms[term->args[side]])) continue;
      term = &terms[term->args[1 - side]];
      return;
    }
  };
  if (term->fn == Fn::kAdd) {
    peel(true, [&](const Term& addend) {
      if (addend.fn != Fn::kInput || addend.args[0] == 0) return false;
      found.bias = scoring.inputs[op::kBiasSlot + addend.args[0]];
      return true;
    });
  }
  if (const Fn fn = term->fn; fn == Fn::kMul || fn == Fn::kDiv) {
    peel(fn == Fn::kMul, [&](const Term& factor) {
      const auto scale = static_cast<float>(fn == Fn::kMul ? factor.value : 1 / factor.value);
      if (factor.fn != Fn::kConstant || !std::isnormal(scale)) return false;
      found.scale = scale;
      return true;
    });
  }
  return term->fn == Fn::kInput && term->args[0] == 0 ? std::optional(found) : std::nullopt;
}

bool is_index_type(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

}  // namespace

const char* refuses_attention(const Graph& graph, const Node& node) {
  for (const size_t slot : {op::Attention::kLengths, op::Attention::kFirst}) {
    if (node.has(slot) && !is_index_type(graph.dtype(node.inputs[slot]))) {
      return "the CPU kernel takes lengths and positions of int32 or int64";
    }
  }
  return nullptr;
}

void plan_attention(Planner& planner, const Node& node) {
  const auto shape_of = [&](size_t slot) {
    return node.has(slot) ? &planner.graph.shape(node.inputs[slot]) : nullptr;
  };
  const AttentionGrids grids = attention_grids(shape_of, [&](size_t slot, const Folding& folding) {
    if (slot == AttentionGrids::kResult) return planner.write(node.output(), folding);
    return slot == op::Attention::kBias ? planner.read_broadcast(node.inputs[slot], folding)
                                        : planner.read(node.inputs[slot], folding);
  });
  const FlashAttention flash(*node.as<op::Attention>(), grids.sizes, planner.kernels(),
                             planner.threads);
  const auto scratch = planner.scratch<float>(flash.scratch_floats());
  planner.add({"attention", flash.tiling().tasks(), true, [=](const Task& task) {
                 const Area area = flash.tiling().area(task.index);
                 flash.run(area, grids.group(task, area.batch), task.at(scratch));
               }});
}

bool attend(Resources& resources, const op::Attention& attention, std::span<const Tensor> operands,
            Tensor& result) {
  if (result.dtype() != DType::kFloat32) return false;
  std::array<std::byte*, AttentionGrids::kResult + 1> buffers{};
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    const Tensor& operand = operands[slot];
    if (!operand) continue;
    if (operand.elements() == 0 || !(is_float(operand.dtype()) || is_index_type(operand.dtype()))) {
      return false;
    }
    buffers[slot] = static_cast<std::byte*>(const_cast<void*>(operand.data()));
  }
  buffers.back() = static_cast<std::byte*>(result.data());

  const auto shape_of = [&](size_t slot) {
    return operands[slot] ? &operands[slot].shape() : nullptr;
  };
  const AttentionGrids grids = attention_grids(shape_of, [&](size_t slot, const Folding& folding) {
    const Tensor& tensor = slot < operands.size() ? operands[slot] : result;
    const Address origin{static_cast<int>(slot)};
    return *fold({origin, tensor.dtype(), tensor.shape(), dense_strides(tensor.shape())}, folding);
  });
  const int threads = resources.pool.threads();
  const FlashAttention flash(attention, grids.sizes,
                             *best_table(resources.instruction_sets, &InstructionSet::floats),
                             threads);
  resources.reserve_arena(checked_mul(flash.scratch_floats(), threads * kFloatBytes));
  auto* scratch = reinterpret_cast<float*>(resources.arena.get());
  resources.pool.run(flash.tiling().tasks(), true, [&](int64_t index, int thread) {
    if (resources.cancelled) return;
    const Area area = flash.tiling().area(index);
    flash.run(area, grids.group({index, buffers.data()}, area.batch),
              scratch + thread * flash.scratch_floats());
  });
  return true;
}

void plan_attention_composite(Planner& planner, const Node& composite) {
  const Graph& graph = planner.graph;
  const Node& scoring = parts_of(composite).front();
  const Node& mixing = parts_of(composite).back();
  const Folding scores = Folding::matrices(graph.shape(scoring.output()));
  const int64_t depth = graph.shape(scoring.inputs[0]).back();
  const int64_t value_depth = graph.shape(mixing.output()).back();
  const auto matrices = [&](int64_t rows, int64_t columns) {
    return scores.of(with_matrix(scores.shape, rows, columns));
  };
  Folding turned = matrices(depth, scores.columns());
  std::swap(turned.order[turned.first_row_axis], turned.order[turned.first_column_axis]);

  const Grid queries = planner.read(scoring.inputs[0], matrices(scores.rows(), depth));
  const Grid keys = planner.read(scoring.inputs[1], turned);
  const Grid values = planner.read(mixing.inputs[1], matrices(scores.columns(), value_depth));
  const std::optional<ScaleAndBias> plain = as_scale_and_bias(scoring);
  const Grid bias =
      plain && plain->bias != kNone ? planner.read_broadcast(plain->bias, scores) : Grid();
  const FlashAttention flash(
      {.scale = plain ? plain->scale : 1},
      {scores.batches(), 1, scores.rows(), scores.columns(), depth, value_depth}, planner.kernels(),
      planner.threads);
  const auto scratch = planner.scratch<float>(flash.scratch_floats());

  auto body = [=, length = scores.columns(),
               masking = plain ? Epilogue()
                               : Epilogue(planner, scoring, scores, Epilogue::Fused::kNothing),
               output = F32Output(planner, mixing, matrices(scores.rows(), value_depth),
                                  Epilogue::Fused::kNothing)](const Task& task) {
    Area area = flash.tiling().area(task.index);
    const HeadGroup group{{queries.at(task, area.batch), 0, queries.row_stride},
                          {keys.at(task, area.batch), keys.row_stride},
                          {values.at(task, area.batch), values.row_stride},
                          {output.grid.at(task, area.batch), 0, output.grid.row_stride},
                          length,
                          0,
                          {bias.origin ? bias.at(task, area.batch) : nullptr, 0, bias.row_stride},
                          bias.column_stride != 0};
    const FlashAttention::Masking mask{masking, task};
    flash.run(area, group, task.at(scratch), masking.has_rest() ? &mask : nullptr);
    area.columns = {0, value_depth};
    output.finish(task, area);
  };
  planner.add({"attention", flash.tiling().tasks(), true, std::move(body)});
}

}  // namespace skiff::cpu
