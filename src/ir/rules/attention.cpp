// Shape rules of attention and of its key-value cache.
#include "ir/rules/rules.h"

namespace skiff::rules {
namespace {

void expect_for_each_entry(const Operands& in, size_t slot, int64_t batch, std::string_view what) {
  if (!in.has(slot)) return;
  in.expect_integer(slot, what);
  require(in.length(slot) == 1 || may_equal(in.length(slot), batch),
          "expected {} for each of {} batch entries, found {}", what, batch, in[slot]);
}

}  // namespace

Types infer(const op::Attention& attention, const Operands& in) {
  using enum op::Attention::Slot;
  in.expect_float(kQueries);
  const DType dtype = in[kQueries].dtype;
  const Shape q = in.shape(kQueries, 4, "queries");
  in.expect(kKeys, dtype, {q[0], kFree, kFree, q[3]}, "keys");
  const Shape k = in.shape(kKeys, 4, "keys");
  in.expect(kValues, dtype, {q[0], k[1], k[2], kFree}, "values");
  require(q[1] == kFree || k[1] == kFree || (k[1] > 0 && q[1] % k[1] == 0),
          "{} heads of queries cannot share {} of keys", q[1], k[1]);
  in.expect_broadcast(kBias, {dtype, {q[0], q[1], q[2], kFree}}, "a mask");
  expect_for_each_entry(in, kLengths, q[0], "lengths");
  expect_for_each_entry(in, kFirst, q[0], "positions");
  in.expect(kSinks, dtype, {q[1]}, "sinks");
  require(attention.before >= -1 && attention.after >= -1, "a window cannot be negative");
  return {{dtype, {q[0], q[1], q[2], in.shape(kValues, 4, "values")[3]}}};
}

Types infer(const op::UpdateCache& /*update*/, const Operands& in) {
  Shape shape = in.shape(0, 4, "a cache");
  in.expect(1, in[0].dtype, {shape[0], shape[1], kFree, shape[3]}, "an update");
  expect_for_each_entry(in, 2, shape[0], "positions");
  in.expect_single(3, "the number of rows");
  if (!in.has(3)) return {{in[0].dtype, shape}};
  shape[2] = in.decided() ? constant_list(in.graph, in.node.inputs[3])[0] : kFree;
  require(!in.decided() || shape[2] >= 0, "a cache cannot have {} rows", shape[2]);
  return {{in[0].dtype, shape}};
}

}  // namespace skiff::rules
