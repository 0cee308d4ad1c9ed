// PackedMatMul. Its weights are read where they lie, and no plan holds a copy of them, so one
// serves every length, and planning takes no time.
#include "cpu/gemm/f32_output.h"
#include "cpu/gemm/f32_weights.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/packed/rows.h"
#include "cpu/plan_functions.h"
#include "ir/packing.h"

namespace skiff::cpu {
namespace {

/// Enough rows to hide the conversion of each weight to a float.
constexpr int64_t kFloatTaskRows = 128;
/// Enough to hide the streaming of weights that need no conversion.
constexpr int64_t kByteTaskRows = 64;
/// The same for tile registers, which multiply several times as fast.
constexpr int64_t kTileTaskRows = 256;

/// A task readies its rows once, and takes each block of columns through them. What is left of the
/// epilogue then finds the block in cache.
template <class Ready, class Multiply>
void add_product(Planner& planner, const Node& node, const Folding& folding, const Tiling& tiling,
                 const char* kernel, const Ready& ready, const Multiply& multiply) {
  const F32Output output(planner, node, folding);
  const int64_t block_floats = planner.caches.l2 / 4 / kFloatBytes;
  const int64_t block = output.epilogue.has_rest()
                            ? round_up(block_floats / tiling.rows.most() + 1, tiling.columns.unit)
                            : kUnblocked;
  const auto body = [=](const Task& task) {
    const Area part = tiling.area(task.index);
    if (part.rows.count == 0) return;
    const auto rows = ready(task, part);
    for_blocks(part.columns, block, [&](Range columns) {
      const Area area{part.batch, part.rows, columns};
      multiply(task, rows, area, output.destination(task, area));
      output.finish(task, area);
    });
  };
  planner.add({kernel, tiling.tasks(), true, body, rounds_input(node.op) ? "int8" : "fp32"});
}

struct PackedOperand {
  PackedOperand(Planner& planner, const Node& node)
      : layout(node.as<op::PackedMatMul>()->matrix), bytes(planner.read_dense(node.inputs[1])) {}

  PackedRhs from(const Task& task, int64_t column) const {
    return {&layout, task.at<uint8_t>(bytes) + column / kPanelColumns * layout.panel_bytes};
  }

  PanelLayout layout;
  Address bytes;
};

/// The 16-bit kernels that `precision` may ask for have a form of their own, and so need a copy.
void plan_in_halves(Planner& planner, const Node& node, const PanelShape& shape) {
  const PanelLayout layout(node.as<op::PackedMatMul>()->matrix);
  const auto pack = [=](const uint8_t* weights, std::byte* packed, int64_t panel) {
    const int64_t first = panel * shape.width;
    const int64_t count = std::min(shape.width, shape.columns - first);
    const int64_t width = shape.padded(count);
    std::vector<float> floats(shape.depth * width);
    for (int64_t j = 0; j < count; ++j)
      unpack_column(layout, weights, first + j, &floats[j], width);
    shape.halves->pack(floats.data(), shape.depth, width,
                       reinterpret_cast<float*>(packed + first * shape.column_bytes));
  };
  const std::string form =
      format("cpu packed {}x{} of {} by {} in {}", shape.depth, shape.columns,
             static_cast<int>(layout.element), shape.width, shape.halves->precision);
  const Address weights =
      planner.pack<uint8_t, std::byte>(node.inputs[1], form, shape.bytes(), shape.panels(), pack);
  planner.note_precision(shape.halves->precision);
  const Folding folding = product_folding(planner, node);
  const Grid input = planner.read(node.inputs[0], folding.of(planner.graph.shape(node.inputs[0])));
  add_product(
      planner, node, folding, tile_gemm(planner, shape, folding.batches(), folding.rows()),
      "matmul",
      [=](const Task& task, const Area& part) {
        return GemmLhs{input.at(task, part.batch, part.rows.first), input.row_stride, shape.depth};
      },
      [=](const Task& task, const GemmLhs& rows, const Area& area, const Destination& to) {
        shape.gemm->multiply(rows, shape.columns_of(task.at<std::byte>(weights), area.columns), to,
                             area.rows.count, area.columns.count);
      });
}

/// What both kinds of rounding share: the tasks, and the room for their rows as bytes.
struct ByteProduct {
  ByteProduct(Planner& planner, const Node& node)
      : kernels(&planner.packed_bytes()),
        weights(planner, node),
        row_runs(ByteLhs::kDigits * weights.layout.padded_depth /
                 std::min<int64_t>(weights.layout.padded_block, ByteRun::kLength)),
        folding(product_folding(planner, node)),
        tiling(tile_product(
            planner, folding, kernels->tile_rows, most_rows(planner),
            weights.layout.padded_depth * weights.layout.columns / (4 * kernels->lanes),
            weights.layout.bytes)),
        input(planner, node, folding, kernels->tile_rows),
        runs(planner.scratch<ByteRun>(checked_mul(tiling.rows.most(), row_runs))),
        notes(planner.scratch<ByteRowNote>(tiling.rows.most())) {}

  /// Each panel meets all of a task's rows, so they should stay in L2.
  int64_t most_rows(const Planner& planner) const {
    const int64_t row_bytes = row_runs / ByteLhs::kDigits * int64_t{sizeof(ByteRun)};
    return std::clamp(planner.caches.l2 / 2 / row_bytes, kByteTaskRows / 4, kByteTaskRows);
  }

  ByteLhs rows_from(const Task& task, int64_t row) const {
    return {task.at(runs) + row * row_runs, row_runs, task.at(notes) + row};
  }

  /// Calls round(floats, rows, bytes) for each tile of an area's rows.
  template <class Round>
  void round_rows(const Task& task, const Area& part, const Round& round) const {
    for_blocks(part.rows, kernels->tile_rows, [&](Range tile) {
      round(input.read(task, part.batch, tile), tile.count,
            rows_from(task, tile.first - part.rows.first));
    });
  }

  const PackedByteKernels* kernels;
  PackedOperand weights;
  int64_t row_runs;
  Folding folding;
  Tiling tiling;
  PaddedRows input;
  Scratch<ByteRun> runs;
  Scratch<ByteRowNote> notes;
};

void plan_rounding_blocks(Planner& planner, const Node& node) {
  const auto product = std::make_shared<const ByteProduct>(planner, node);
  const auto ready = [product](const Task& task, const Area& part) {
    product->round_rows(task, part, [&](const GemmLhs& floats, int64_t rows, const ByteLhs& to) {
      product->kernels->round_blocks(floats, rows, product->weights.layout, to);
    });
    return product->rows_from(task, 0);
  };
  const auto multiply = [product](const Task& task, const ByteLhs& rows, const Area& area,
                                  const Destination& to) {
    product->kernels->multiply_blocks(rows, product->weights.from(task, area.columns.first), to,
                                      area.rows.count, area.columns.count);
  };
  add_product(planner, node, product->folding, product->tiling, "matmul_blocks", ready, multiply);
}

/// The range of an input, in parts that a step of its own finds.
class InputRange {
 public:
  InputRange(Planner& planner, const PaddedRows& input) {
    const PackedByteKernels* kernels = &planner.packed_bytes();
    const Folding& folding = input.folding;
    const int64_t rows = folding.rows();
    const int64_t columns = folding.columns();
    const int64_t all_rows = folding.batches() * rows;
    count_ = std::min(all_rows, planner.tasks_for(all_rows * columns / kernels->lanes));
    parts_ = planner.temporary<FloatRange>(count_);
    const auto body = [=, *this, grid = input.input](const Task& task) {
      FloatRange range;
      const Range own = part_of(all_rows, count_, task.index);
      for (int64_t row = own.first, run = 0; row < own.end(); row += run) {
        run = grid.row_stride == columns ? std::min(own.end() - row, rows - row % rows) : 1;
        kernels->find_range(grid.at(task, row / rows, row % rows), run * columns, range);
      }
      task.at<FloatRange>(parts_)[task.index] = range;
    };
    planner.add({.kernel = "range", .tasks = count_, .body = body});
  }

  DynamicQuantization quantization(const Task& task) const {
    FloatRange all;
    for (const FloatRange& part :
         std::span(task.at<FloatRange>(parts_), static_cast<size_t>(count_))) {
      all = {std::min(all.least, part.least), std::max(all.most, part.most)};
    }
    return DynamicQuantization::of(all.least, all.most);
  }

 private:
  int64_t count_;
  Address parts_;
};

Address square_limit(Planner& planner, const Node& node, const ByteProduct& product) {
  const PanelLayout& layout = product.weights.layout;
  const std::string form = format("cpu square limit {} {} {} {}", product.kernels->name,
                                  layout.depth, layout.columns, layout.elements_at);
  const auto find = [layout, kernels = product.kernels](const uint8_t* weights, int32_t* limit,
                                                        int64_t /*task*/) {
    *limit = kernels->find_square_limit({&layout, weights});
  };
  return planner.pack<uint8_t, int32_t>(node.inputs[1], form, 1, 1, find);
}

void plan_rounding_tensor(Planner& planner, const Node& node) {
  const auto product = std::make_shared<const ByteProduct>(planner, node);
  const InputRange range(planner, product->input);
  const Address limit = square_limit(planner, node, *product);
  const auto ready = [=](const Task& task, const Area& part) {
    const DynamicQuantization how = range.quantization(task);
    product->round_rows(task, part, [&](const GemmLhs& floats, int64_t rows, const ByteLhs& to) {
      product->kernels->round_tensor(floats, rows, how, *task.at<int32_t>(limit), to);
    });
    return how.scale;
  };
  const auto multiply = [product](const Task& task, float scale, const Area& area,
                                  const Destination& to) {
    product->kernels->multiply_tensor(product->rows_from(task, 0), scale,
                                      product->weights.from(task, area.columns.first), to,
                                      area.rows.count, area.columns.count);
  };
  add_product(planner, node, product->folding, product->tiling, "matmul_dynamic", ready, multiply);
}

Address code_sums(Planner& planner, const Node& node, const DynamicTileKernels& kernels) {
  const PanelLayout layout(node.as<op::PackedMatMul>()->matrix);
  const int64_t panels = ceil_div(layout.columns, kPanelColumns);
  const auto sum = [layout, &kernels](const uint8_t* weights, int32_t* sums, int64_t panel) {
    kernels.sum_codes({&layout, weights + panel * layout.panel_bytes},
                      sums + panel * kPanelColumns);
  };
  const std::string form =
      format("cpu code sums {} {} {}", layout.depth, layout.columns, layout.elements_at);
  return planner.pack<uint8_t, int32_t>(node.inputs[1], form, panels * kPanelColumns, panels, sum);
}

/// Plans a product that rounds its whole input and returns true, if tile registers pay for it.
bool try_rounding_for_tiles(Planner& planner, const Node& node) {
  const Int8BulkKernels* bulk = planner.int8_kernels().bulk;
  if (bulk == nullptr || bulk->dynamic == nullptr) return false;
  const PanelLayout layout(node.as<op::PackedMatMul>()->matrix);
  const int64_t depth = layout.padded_depth;
  const Folding folding = product_folding(planner, node);
  if (!bulk->pays(folding.rows(), 1, depth, layout.columns)) return false;

  const DynamicTileKernels* kernels = bulk->dynamic;
  const PackedOperand weights(planner, node);
  const int64_t row_cycles =
      depth * layout.columns / (4 * planner.int8_kernels().lanes * bulk->speedup);
  const Tiling tiling = tile_product(planner, folding, kernels->tile_rows,
                                     std::min(kTileTaskRows, planner.caches.l2 / 2 / depth),
                                     row_cycles, layout.bytes);
  const PaddedRows input(planner, node, folding, kernels->tile_rows);
  const InputRange range(planner, input);
  const Address column_sums = code_sums(planner, node, *kernels);
  std::vector<int64_t> offsets(round_up(tiling.rows.most(), kernels->tile_rows));
  for (int64_t row = 0; row < std::ssize(offsets); ++row) offsets[row] = row * depth;
  const auto levels = planner.scratch<int8_t>(std::ssize(offsets) * depth);
  const auto sums = planner.scratch<int32_t>(std::ssize(offsets));

  const auto ready = [=](const Task& task, const Area& part) {
    const DynamicQuantization how = range.quantization(task);
    for_blocks(part.rows, kernels->tile_rows, [&](Range tile) {
      const int64_t done = tile.first - part.rows.first;
      kernels->round(input.read(task, part.batch, tile), tile.count, how,
                     {task.at(levels) + done * depth, task.at(sums) + done, nullptr});
    });
    return how;
  };
  const auto multiply = [=](const Task& task, const DynamicQuantization& how, const Area& area,
                            const Destination& to) {
    kernels->multiply({task.at(levels), task.at(sums), offsets.data()}, how,
                      weights.from(task, area.columns.first),
                      task.at<int32_t>(column_sums) + area.columns.first, to, area.rows.count,
                      area.columns.count);
  };
  add_product(planner, node, folding, tiling, "matmul_dynamic", ready, multiply);
  return true;
}

}  // namespace

const char* refuses_packed_matmul(const Graph& graph, const Node& node) {
  if (!graph.is_constant(node.inputs[1])) return "its weights are not constants";
  return refuses_epilogue(graph, node);
}

void plan_f32_packed_matmul(Planner& planner, const Node& node) {
  const op::PackedMatMul& product = *node.as<op::PackedMatMul>();
  const PackedMatrix& matrix = product.matrix;
  const PanelShape narrow =
      PanelShape(planner.kernels(), matrix.depth, matrix.columns, matrix.depth).narrowed(planner);
  if (narrow.halves != nullptr && !matrix.has_codes() && product.window.rank() == 0) {
    return plan_in_halves(planner, node, narrow);
  }
  const PackedFloatKernels* kernels = &planner.packed_floats();
  const PackedOperand weights(planner, node);
  const PanelLayout& layout = weights.layout;
  const Folding folding = product_folding(planner, node);
  const Tiling tiling =
      tile_product(planner, folding, kernels->tile_rows, kFloatTaskRows,
                   layout.padded_depth * layout.columns / kernels->lanes, layout.bytes);
  const PaddedRows input(planner, node, folding, tiling.rows.most());
  const auto scratch = planner.scratch<float>(PackedFloatKernels::kScratch + layout.blocks);
  add_product(
      planner, node, folding, tiling, "matmul_packed",
      [=](const Task& task, const Area& part) { return input.read(task, part.batch, part.rows); },
      [=](const Task& task, const GemmLhs& rows, const Area& area, const Destination& to) {
        kernels->multiply(rows, weights.from(task, area.columns.first), to, area.rows.count,
                          area.columns.count, task.at(scratch));
      });
}

void plan_int8_packed_matmul(Planner& planner, const Node& node) {
  const bool by_blocks =
      node.as<op::PackedMatMul>()->rounding == op::PackedMatMul::Rounding::kBlocks;
  if (by_blocks) return plan_rounding_blocks(planner, node);
  if (!try_rounding_for_tiles(planner, node)) plan_rounding_tensor(planner, node);
}

}  // namespace skiff::cpu
