#include "passes/decoder/scores.h"

#include "base/convert.h"
#include "builder/arithmetic.h"
#include "ir/geometry.h"

namespace skiff::decoding {
namespace {

/// Adding so low a number to a score gives that number, as replacing the score by it does.
constexpr double kSwallowsScores = -1e30;

class ScoreMap {
 public:
  ScoreMap(const Replay& replay, const Node& map, ValueId path, bool whole_masks)
      : replay_(replay),
        map_(map),
        terms_(map.as<op::Map>()->expr.terms),
        path_(path),
        whole_masks_(whole_masks) {}

  std::optional<Scores> after(const Scores& before) const {
    return through(terms_.size() - 1, before);
  }

 private:
  template <class Condition>
  bool reads(size_t index, const Condition& holds) const {
    const Term& term = terms_[index];
    if (term.fn == Fn::kInput) return holds(map_.inputs[term.args[0]]);
    return std::any_of(term.args.begin(), term.args.begin() + info(term.fn).arity,
                       [&](size_t arg) { return reads(arg, holds); });
  }

  bool is_single(ValueId id) const {
    return replay_.probes.in_both([&](const Probe& probe) {
      return probe[id].type.shape.elements() == 1 && probe[id].type.shape.rank() <= 4;
    });
  }

  std::optional<double> number(size_t index) const {
    const Term& term = terms_[index];
    if (term.fn == Fn::kConstant) return term.value;
    if (term.fn != Fn::kInput) return std::nullopt;
    const Tensor& constant = replay_.graph.constant(map_.inputs[term.args[0]]);
    if (!constant || constant.elements() != 1) return std::nullopt;
    return to_doubles(constant)[0];
  }

  /// Whether a Slice takes from each row just the columns of the keys.
  bool takes_first_columns(const Node& slice) const {
    const Graph& graph = replay_.graph;
    const auto is = [&](size_t slot, int64_t value) {
      return graph.is_constant(slice.inputs[slot]) &&
             constant_list(graph, slice.inputs[slot]) == Shape{value};
    };
    return is(1, 0) && (!slice.has(4) || is(4, 1)) &&
           replay_.probes.in_both([&](const Probe& probe) {
             const Shape& cut = probe[slice.output()].type.shape;
             return (is(3, -1) || is(3, cut.rank() - 1)) &&
                    cut.back() == probe[path_].type.shape.back();
           });
  }

  Var mask(ValueId id) const {
    const Node* source = whole_masks_ ? replay_.producer(id) : nullptr;
    if (source != nullptr && source->is<op::Map>() && source->inputs.size() == 1) {
      return replay_.builder.add(source->op, {mask(source->inputs[0])});
    }
    const bool is_cut =
        source != nullptr && source->is<op::Slice>() && takes_first_columns(*source);
    return replay_.var(is_cut ? source->inputs[0] : id);
  }

  /// A term that does not read the scores.
  Var evaluate(size_t index, Scores& scores) const {
    const Term& term = terms_[index];
    if (term.fn == Fn::kConstant) return replay_.builder.scalar(term.value, term.dtype);
    if (term.fn == Fn::kInput) {
      const ValueId id = map_.inputs[term.args[0]];
      if (is_single(id)) return replay_.var(id);
      scores.masks.push_back(id);
      return mask(id);
    }
    Vars args;
    for (int i = 0; i < info(term.fn).arity; ++i) args.push_back(evaluate(term.args[i], scores));
    if (term.fn == Fn::kCast) return cast(args[0], term.dtype);
    if (term.fn == Fn::kSelect) return select(args[0], args[1], args[2]);
    return args.size() == 1 ? apply(term.fn, args[0]) : apply(term.fn, args[0], args[1]);
  }

  bool multiply(Scores& scores, Fn fn, size_t by) const {
    if (reads(by, [&](ValueId id) { return !is_single(id); })) return false;
    if (scores.softcap > 0) {
      const double factor = number(by).value_or(0);
      if (factor <= 0) return false;
      scores.softcap *= static_cast<float>(fn == Fn::kMul ? factor : 1 / factor);
    }
    const Var factor = evaluate(by, scores);
    scores.factor = apply(fn, scores.factor ? Operand(scores.factor) : Operand(1), factor);
    if (scores.bias) scores.bias = apply(fn, scores.bias, factor);
    return true;
  }

  /// `own` is the argument that holds the scores.
  bool apply_term(Scores& scores, const Term& term, int own) const {
    const size_t other = term.fn == Fn::kSelect ? term.args[own == 1 ? 2 : 1] : term.args[1 - own];
    const Var bias = scores.bias ? scores.bias : replay_.builder.scalar(0, term.dtype);
    const auto hides = [&] { return number(other).value_or(0) <= kSwallowsScores; };
    switch (term.fn) {
      case Fn::kMul: return multiply(scores, term.fn, other);
      case Fn::kDiv: return own == 0 && multiply(scores, term.fn, other);
      case Fn::kTanh:
        if (scores.bias || scores.softcap > 0) return false;
        scores.softcap = 1;
        return true;
      case Fn::kSelect: {
        if (own == 0 || !hides()) return false;
        const Var condition = evaluate(term.args[0], scores);
        const Var low = evaluate(other, scores);
        scores.bias = own == 1 ? select(condition, bias, low) : select(condition, low, bias);
        return true;
      }
      case Fn::kAdd:
      case Fn::kSub:
      case Fn::kMax:
        if (term.fn == Fn::kSub ? own != 0 : term.fn == Fn::kMax && !hides()) return false;
        scores.bias = apply(term.fn, bias, evaluate(other, scores));
        return true;
      default: return false;
    }
  }

  std::optional<Scores> through(size_t index, const Scores& before) const {
    const Term& term = terms_[index];
    if (term.fn == Fn::kInput) return before;
    int own = -1;
    for (int i = 0; i < info(term.fn).arity; ++i) {
      if (!reads(term.args[i], [&](ValueId id) { return id == path_; })) continue;
      if (own >= 0) return std::nullopt;
      own = i;
    }
    std::optional<Scores> scores = own >= 0 ? through(term.args[own], before) : std::nullopt;
    return scores && apply_term(*scores, term, own) ? scores : std::nullopt;
  }

  const Replay& replay_;
  const Node& map_;
  const std::vector<Term>& terms_;
  ValueId path_;
  bool whole_masks_;
};

}  // namespace

std::optional<Scores> after_map(const Replay& replay, const Node& map, ValueId path,
                                const Scores& before, bool whole_masks) {
  const bool keeps_type = replay.probes.in_both(
      [&](const Probe& probe) { return probe[path].type == probe[map.output()].type; });
  return keeps_type ? ScoreMap(replay, map, path, whole_masks).after(before) : std::nullopt;
}

}  // namespace skiff::decoding
