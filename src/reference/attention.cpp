// Attention, one query at a time, and its key-value cache.
#include "reference/attention.h"

#include <numeric>

#include "base/error.h"
#include "ir/attention.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/rearrange.h"

namespace skiff::reference {
namespace {

/// An operand that has one integer in all, or one for each batch entry.
std::vector<int64_t> for_each_entry(const Tensor& given, int64_t batch, int64_t absent = 0) {
  std::vector<int64_t> values = given ? to_integers(given) : std::vector{absent};
  if (values.size() == 1) values.assign(batch, int64_t{values[0]});
  return values;
}

/// Turns scores into shares, and returns whether the query saw any key.
bool share_out(std::span<double> scores, double sink) {
  double most = sink;
  for (const double score : scores) most = extreme(most, score, true);
  double total = std::exp(sink - most);
  for (double& score : scores) total += score = std::exp(score - most);
  for (double& score : scores) score /= total;
  return most != -INFINITY;
}

/// Copies the first `rows` of each matrix of `from` into `to`, from each entry's own row on.
void copy_rows(const Tensor& from, int64_t rows, Tensor& to, std::span<const int64_t> at) {
  const Shape& shape = to.shape();
  for (int64_t matrix = 0; matrix < shape[0] * shape[1]; ++matrix) {
    copy_elements(from, matrix * from.shape()[2] * shape[3], to,
                  (matrix * shape[2] + at[matrix / shape[1]]) * shape[3], rows * shape[3]);
  }
}

}  // namespace

Tensor compute(const op::Attention& attention, const Call& call) {
  using enum op::Attention::Slot;
  const auto optional = [&](size_t slot) { return call.has(slot) ? call.input(slot) : Tensor(); };
  const Shape& out = call.output().shape;
  const Shape& keys = call.input(kKeys).shape();
  const int64_t depth = keys[3];
  const std::vector q = to_doubles(call.input(kQueries));
  const std::vector k = to_doubles(call.input(kKeys));
  const std::vector v = to_doubles(call.input(kValues));
  const std::vector lengths = for_each_entry(optional(kLengths), out[0], keys[2]);
  const std::vector first = for_each_entry(optional(kFirst), out[0]);
  const std::vector sinks =
      call.has(kSinks) ? to_doubles(call.input(kSinks)) : std::vector<double>(out[1], -INFINITY);

  const Tensor given = call.has(kBias) ? call.input(kBias) : Tensor::zeros(DType::kFloat32, {1});
  const int64_t columns = given.shape().rank() > 0 ? given.shape().back() : 1;
  const std::vector bias = to_doubles(expanded(given, {out[0], out[1], out[2], columns}));
  const int64_t covered = keys_under_bias(given.shape(), keys[2]);
  const double scale = attention.scale != 0 ? attention.scale : 1 / std::sqrt(depth);
  const double cap = attention.softcap;

  std::vector<double> y(out.elements());
  for (int64_t query = 0; query < out[0] * out[1] * out[2]; ++query) {
    const int64_t head = query / out[2];
    const int64_t entry = head / out[1];
    const int64_t own_keys = head / (out[1] / keys[1]) * keys[2];
    const KeyRange seen =
        keys_in_window(attention, std::min(first[entry], INT64_MAX - out[2]) + query % out[2],
                       std::clamp<int64_t>(lengths[entry], 0, covered));
    std::vector<double> scores;
    for (int64_t key = seen.first; key < seen.end; ++key) {
      const double* row = q.data() + query * depth;
      const double score =
          scale * std::inner_product(row, row + depth, k.data() + (own_keys + key) * depth, 0.0);
      scores.push_back((cap > 0 ? cap * std::tanh(score / cap) : score) +
                       bias[query * columns + (columns > 1 ? key : 0)]);
    }
    double* result = &y[query * out[3]];
    if (share_out(scores, sinks[head % out[1]])) {
      multiply_add<double>(1, out[3], std::ssize(scores), scores.data(),
                           v.data() + (own_keys + seen.first) * out[3], result);
    } else if (!attention.blind_gives_zero) {
      std::fill_n(result, out[3], NAN);
    }
  }
  return narrow(call.output(), y);
}

void write_cache_rows(Tensor& cache, const Tensor& update, const Tensor& at) {
  const int64_t rows = update.shape()[2];
  const std::vector positions = for_each_entry(at, cache.shape()[0]);
  for (const int64_t position : positions) {
    require(position >= 0 && position <= cache.shape()[2] - rows,
            "{} rows from row {} on do not fit a cache of {}", rows, position, cache.shape()[2]);
  }
  if (update.elements() > 0) copy_rows(update, rows, cache, positions);
}

Tensor compute(const op::UpdateCache& /*update*/, const Call& call) {
  const Shape& shape = call.output().shape;
  const Tensor& past = call.input(0);
  Tensor cache(call.output().dtype, shape);
  const int64_t kept = std::min(past.shape()[2], shape[2]);
  if (kept > 0) copy_rows(past, kept, cache, std::vector<int64_t>(shape[0]));
  const Tensor zeros =
      Tensor::zeros(cache.dtype(), {shape[0], shape[1], shape[2] - kept, shape[3]});
  if (kept < shape[2]) copy_rows(zeros, shape[2] - kept, cache, std::vector(shape[0], kept));
  write_cache_rows(cache, call.input(1), call.input(2));
  return cache;
}

}  // namespace skiff::reference
