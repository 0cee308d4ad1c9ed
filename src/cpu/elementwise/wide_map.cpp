// A Map that floats cannot compute exactly, such as the arithmetic on indices. It is interpreted a
// block at a time, with each integer as an int64 and each float as a double. Every term is then
// wrapped or rounded to its own type.
#include <cmath>
#include <functional>

#include "base/element_types.h"
#include "cpu/elementwise/expr_bytecode.h"
#include "cpu/elementwise/map.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

constexpr int64_t kWideBlock = 256;
static_assert(kWideBlock * sizeof(double) * Expr::kMaxTerms <= ExprBytecode::kRegisterBytes);

/// Calls visit(T{}) with the type in which a term of this one is held.
template <class Visitor>
void with_wide(DType dtype, const Visitor& visit) {
  is_float(dtype) ? visit(double{}) : visit(int64_t{});
}
template <class T>
using WideOf = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;

/// As storage::with_type, for the types that refuses_wide_map() lets in.
template <class Visitor>
void with_stored(DType dtype, const Visitor& visit) {
  storage::with_type(dtype, [&]<class T>(T zero) {
    if constexpr (std::is_same_v<T, storage::Flag> ||
                  (std::is_arithmetic_v<T> && !std::is_same_v<T, uint64_t>))
      visit(zero);
  });
}

/// The arguments and the result of a term, for one block.
struct WideCall {
  template <class T, class Function>
  void apply(Function function) const {
    using Result = decltype(function(T{}, T{}));
    using Held = std::conditional_t<std::is_same_v<Result, double>, double, int64_t>;
    const auto* a = static_cast<const T*>(arguments[0]);
    const auto* b = static_cast<const T*>(arguments[1]);
    for (int64_t i = 0; i < count; ++i)
      static_cast<Held*>(out)[i] = static_cast<Held>(function(a[i], b[i]));
  }

  std::array<const void*, 3> arguments;
  void* out;
  int64_t count;
};

/// A division by 0 gives 0, and the lowest value over -1 wraps.
int64_t wide_quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? static_cast<int64_t>(0 - static_cast<uint64_t>(a)) : a / b;
}
int64_t wide_remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
int64_t wide_modulus(int64_t a, int64_t b) {
  const int64_t rest = wide_remainder(a, b);
  return rest != 0 && (rest ^ b) < 0 ? rest + b : rest;
}

/// These three return whether they have the function. One of a single argument gets it twice.
template <class T>
bool apply_to_either(Fn fn, const WideCall& call) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  switch (fn) {
    case Fn::kAdd: call.apply<Wrapping>(std::plus()); break;
    case Fn::kSub: call.apply<Wrapping>(std::minus()); break;
    case Fn::kMul: call.apply<Wrapping>(std::multiplies()); break;
    case Fn::kNeg: call.apply<Wrapping>([](Wrapping a, Wrapping) { return -a; }); break;
    case Fn::kMin: call.apply<T>([](T a, T b) { return b < a || std::isnan(b) ? b : a; }); break;
    case Fn::kMax: call.apply<T>([](T a, T b) { return b > a || std::isnan(b) ? b : a; }); break;
    case Fn::kEqual: call.apply<T>(std::equal_to()); break;
    case Fn::kLess: call.apply<T>(std::less()); break;
    case Fn::kLessEqual: call.apply<T>(std::less_equal()); break;
    default: return false;
  }
  return true;
}

bool apply_to_integers(Fn fn, bool is_bool, const WideCall& call) {
  using T = int64_t;
  switch (fn) {
    case Fn::kDiv: call.apply<T>(wide_quotient); break;
    case Fn::kRem: call.apply<T>(wide_remainder); break;
    case Fn::kMod: call.apply<T>(wide_modulus); break;
    case Fn::kAbs: call.apply<T>([](T a, T) { return a < 0 ? wide_quotient(a, -1) : a; }); break;
    case Fn::kNot: call.apply<T>([is_bool](T a, T) { return a ^ (is_bool ? 1 : -1); }); break;
    case Fn::kAnd: call.apply<T>(std::bit_and()); break;
    case Fn::kOr: call.apply<T>(std::bit_or()); break;
    case Fn::kXor: call.apply<T>(std::bit_xor()); break;
    default: return apply_to_either<T>(fn, call);
  }
  return true;
}

bool apply_to_floats(Fn fn, const WideCall& call) {
  using T = double;
  switch (fn) {
    case Fn::kDiv: call.apply<T>(std::divides()); break;
    case Fn::kAbs: call.apply<T>([](T a, T) { return std::abs(a); }); break;
    case Fn::kFloor: call.apply<T>([](T a, T) { return std::floor(a); }); break;
    case Fn::kCeil: call.apply<T>([](T a, T) { return std::ceil(a); }); break;
    case Fn::kRound: call.apply<T>([](T a, T) { return std::nearbyint(a); }); break;
    case Fn::kSqrt: call.apply<T>([](T a, T) { return std::sqrt(a); }); break;
    default: return apply_to_either<T>(fn, call);
  }
  return true;
}

/// `from` is the type of the term's first argument.
bool apply_function(Fn fn, DType from, const WideCall& call) {
  return is_float(from) ? apply_to_floats(fn, call)
                        : apply_to_integers(fn, from == DType::kBool, call);
}

/// From values that are held like those of `from`. `out` may be `values`.
void cast_wide(DType from, const void* values, int64_t count, DType to, void* out) {
  with_wide(from, [&]<class From>(From) {
    with_stored(to, [&]<class To>(To) {
      for (int64_t i = 0; i < count; ++i) {
        static_cast<WideOf<To>*>(out)[i] =
            storage::cast<WideOf<To>>(storage::cast<To>(static_cast<const From*>(values)[i]));
      }
    });
  });
}

void compute_term(const Expr& expr, const Term& term, const WideCall& call) {
  const DType from = expr.terms[term.args[0]].dtype;
  if (term.fn == Fn::kCast)
    return cast_wide(from, call.arguments[0], call.count, term.dtype, call.out);
  if (term.fn == Fn::kSelect) {
    return with_wide(term.dtype, [&]<class T>(T) {
      for (int64_t i = 0; i < call.count; ++i) {
        const bool holds = static_cast<const int64_t*>(call.arguments[0])[i] != 0;
        static_cast<T*>(call.out)[i] = static_cast<const T*>(call.arguments[holds ? 1 : 2])[i];
      }
    });
  }
  apply_function(term.fn, from, call);
  if (size_of(term.dtype) < 8) cast_wide(term.dtype, call.out, call.count, term.dtype, call.out);
}

/// Calls visit(element, wide) for each element of an area and its place in a block.
template <class Visitor>
void for_elements(const Task& task, const Grid& grid, const Area& area, void* block,
                  const Visitor& visit) {
  with_stored(grid.dtype, [&]<class T>(T) {
    T* const corner = grid.at<T>(task, area);
    auto* wide = static_cast<WideOf<T>*>(block);
    const int64_t columns = area.columns.count;
    const int64_t stride = grid.column_stride;
    for (int64_t row = 0; row < area.rows.count; ++row) {
      T* const elements = corner + row * grid.row_stride;
      for (int64_t i = 0; i < columns; ++i) visit(elements[i * stride], *wide++);
    }
  });
}

void run_wide_block(const Expr& expr, const Task& task, std::span<const Grid> operands,
                    const Grid& out, const Area& area) {
  const int64_t count = area.rows.count * area.columns.count;
  const auto block = [&](size_t term) -> void* {
    return reinterpret_cast<std::byte*>(task.registers) + term * kWideBlock * sizeof(double);
  };
  for (size_t index = 0; index < expr.terms.size(); ++index) {
    const Term& term = expr.terms[index];
    if (term.fn == Fn::kInput) {
      for_elements(
          task, operands[term.args[0]], area, block(index),
          []<class Wide>(auto element, Wide& wide) { wide = storage::cast<Wide>(element); });
    } else if (term.fn == Fn::kConstant) {
      with_wide(term.dtype, [&]<class T>(T) {
        std::fill_n(static_cast<T*>(block(index)), count, storage::cast<T>(term.value));
      });
    } else {
      const uint8_t second = term.args[info(term.fn).arity > 1 ? 1 : 0];
      compute_term(
          expr, term,
          {{block(term.args[0]), block(second), block(term.args[2])}, block(index), count});
    }
  }
  for_elements(task, out, area, block(expr.terms.size() - 1),
               []<class T>(T& element, auto wide) { element = storage::cast<T>(wide); });
}

}  // namespace

const char* refuses_wide_map(const Graph& /*graph*/, const Node& node) {
  const Expr& expr = node.as<op::Map>()->expr;
  if (expr.terms.size() > Expr::kMaxTerms) return "the expression is too long";
  for (const Term& term : expr.terms) {
    bool is_held = false;
    with_stored(term.dtype, [&](auto /*zero*/) { is_held = true; });
    if (!is_held) return "the CPU kernels do no arithmetic in uint64 or in 16-bit floats";
    const bool is_plain = term.fn == Fn::kInput || term.fn == Fn::kConstant ||
                          term.fn == Fn::kCast || term.fn == Fn::kSelect;
    // A call with no elements only asks whether there is such a function.
    if (!is_plain && !apply_function(term.fn, expr.terms[term.args[0]].dtype, {})) {
      return "the CPU kernels have this function only among float32 arithmetic";
    }
  }
  return nullptr;
}

void plan_wide_map(Planner& planner, const Node& node) {
  const Elementwise layout(planner, node.output(), node.inputs);
  const Expr& expr = node.as<op::Map>()->expr;
  const auto body = [expr, operands = layout.operands, out = layout.out](const Task& task,
                                                                         const Area& area) {
    const int64_t width = std::min(area.columns.count, kWideBlock);
    for_blocks(area.rows, kWideBlock / width, [&](Range rows) {
      for_blocks(area.columns, width, [&](Range columns) {
        run_wide_block(expr, task, operands, out, {area.batch, rows, columns});
      });
    });
  };
  layout.add_step<float>(planner, "map_wide",
                         layout.folding.shape.elements() * std::ssize(expr.terms), body);
}

}  // namespace skiff::cpu
