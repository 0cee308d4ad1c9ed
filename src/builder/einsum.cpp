// Einsum as transposes and matrix products: "bhid,bhjd->bhij" is one Transpose and one MatMul.
#include <algorithm>
#include <string>

#include "base/error.h"
#include "builder/axes.h"
#include "builder/compositions.h"

namespace skiff {
namespace {

/// A tensor with a letter for each axis. The axes of an ellipsis are the digits up to '9'.
struct Labelled {
  Var value;
  std::string labels;
};

constexpr std::string_view kEllipsisLabels = "0123456789";
static_assert(kEllipsisLabels.size() >= Shape::kMaxRank);

bool contains(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

/// Those of `labels` that are, or are not, among `others`.
std::string filter(std::string_view labels, std::string_view others, bool among) {
  std::string kept;
  for (const char label : labels) {
    if (contains(others, label) == among) kept += label;
  }
  return kept;
}

std::string spell_out(std::string labels, std::string_view ellipsis) {
  const size_t dots = labels.find("...");
  if (dots != labels.npos) labels.replace(dots, 3, ellipsis);
  require(!contains(labels, '.'), "the equation has a stray dot in '{}'", labels);
  return labels;
}

Labelled label(Var value, const std::string& term) {
  const int named = static_cast<int>(filter(term, ".", false).size());
  const auto spare = static_cast<size_t>(std::max(value.rank() - named, 0));
  Labelled result{value, spell_out(term, kEllipsisLabels.substr(kEllipsisLabels.size() - spare))};
  require(std::ssize(result.labels) == value.rank(), "the term '{}' does not fit {}", term,
          value.type());
  return result;
}

Var arrange(const Labelled& x, std::string_view order) {
  if (x.labels == order) return x.value;
  Shape permutation;
  for (const char label : order) permutation.push_back(static_cast<int64_t>(x.labels.find(label)));
  return transpose(x.value, permutation);
}

Labelled take_diagonals(Labelled x) {
  for (size_t first = 0; first < x.labels.size(); ++first) {
    const char label = x.labels[first];
    const size_t second = x.labels.find(label, first + 1);
    if (second == x.labels.npos) continue;
    const Var square = move_axis(move_axis(x.value, static_cast<int64_t>(second), -1),
                                 static_cast<int64_t>(first), -1);
    const Var positions = unsqueeze(iota(dim(square, -1)), {1});
    // Pairs of coordinates pick from the leading axes, so the square goes there.
    const Var diagonal = square.builder().add(
        op::Gather{.indexing = op::Indexing::kPoints},
        {move_axis(move_axis(square, -1, 0), -1, 0), concat({positions, positions}, 1)});
    return take_diagonals({diagonal, label + x.labels.erase(second, 1).erase(first, 1)});
  }
  return x;
}

Labelled sum_all_but(const Labelled& x, std::string_view needed) {
  Shape axes;
  for (size_t axis = 0; axis < x.labels.size(); ++axis) {
    if (!contains(needed, x.labels[axis])) axes.push_back(static_cast<int64_t>(axis));
  }
  if (axes.rank() == 0) return x;
  return {reduce(op::Reduce::Kind::kSum, x.value, axes, false), filter(x.labels, needed, true)};
}

/// Makes one axis of `count` axes, which may be none.
Var fuse(Var x, int64_t first, int64_t count) {
  if (count == 1) return x;
  return count == 0 ? unsqueeze(x, {first}) : merge_axes(x, first, first + count - 1);
}

/// Repeats an axis of size 1 to match `other`'s. A product would not, as it sums over the axis.
Var stretch(Var x, int64_t axis, Var other, int64_t other_axis) {
  if ((x.size(axis) != 1 && x.size(axis) != kFree) || other.size(other_axis) == 1) return x;
  const Var ones = Integers(Shape::filled(x.rank() - axis - 1, 1)).in(x.builder());
  return expand(x, concat({dim(other, other_axis), ones}, 0));
}

Labelled contract(const Labelled& a, const Labelled& b, std::string_view needed) {
  const std::string shared = filter(a.labels, b.labels, true);
  const std::string batch = filter(shared, needed, true);
  const std::string summed = filter(shared, needed, false);
  const std::string rows = filter(a.labels, shared, false);
  const std::string columns = filter(b.labels, shared, false);
  Var left = arrange(a, batch + rows + summed);
  Var right = arrange(b, batch + summed + columns);
  const int64_t first = std::ssize(batch);
  for (int64_t axis = first; axis < first + std::ssize(summed); ++axis) {
    left = stretch(left, axis + std::ssize(rows), right, axis);
    right = stretch(right, axis, left, axis + std::ssize(rows));
  }
  const Var product = left.builder().add(
      op::MatMul{}, {fuse(fuse(left, first, std::ssize(rows)), first + 1, std::ssize(summed)),
                     fuse(fuse(right, first, std::ssize(summed)), first + 1, std::ssize(columns))});
  const Var shape = concat({dims(product, 0, first), dims(left, first, first + std::ssize(rows)),
                            dims(right, first + std::ssize(summed))},
                           0);
  return {reshape(product, shape), batch + rows + columns};
}

/// Without an arrow: the ellipsis, then the letters that occur once, in order.
std::string implicit_output(std::string_view inputs) {
  std::string output = "...";
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::count(inputs.begin(), inputs.end(), label) == 1) output += label;
  }
  return output;
}

}  // namespace

Var einsum(std::string_view equation, const Vars& operands) {
  const std::string text = filter(equation, " ", false);
  const size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow);
  std::string output = arrow == text.npos ? implicit_output(inputs) : text.substr(arrow + 2);
  for (const char c : filter(inputs, ",", false) + output) {
    require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.',
            "the equation '{}' is malformed", equation);
  }
  require(std::count(inputs.begin(), inputs.end(), ',') + 1 == std::ssize(operands),
          "the equation '{}' does not have {} operands", equation, operands.size());

  std::vector<Labelled> terms;
  std::string all_labels;
  size_t begin = 0;
  for (const Var operand : operands) {
    const size_t end = inputs.find(',', begin);
    terms.push_back(take_diagonals(label(operand, inputs.substr(begin, end - begin))));
    all_labels += terms.back().labels;
    begin = end + 1;
  }
  output = spell_out(output, filter(kEllipsisLabels, all_labels, true));
  for (const char c : output) {
    require(contains(all_labels, c) && std::count(output.begin(), output.end(), c) == 1,
            "the output of the equation '{}' has an unknown or a repeated '{}'", equation, c);
  }

  Labelled result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract(sum_all_but(result, needed + terms[i].labels),
                      sum_all_but(terms[i], needed + result.labels), needed);
  }
  return arrange(sum_all_but(result, output), output);
}

}  // namespace skiff
