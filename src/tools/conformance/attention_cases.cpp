// Attention: the operator in all its forms, and the products that spell it out.
#include "tools/conformance/families.h"

namespace skiff::conformance {
namespace {

/// A token or a prompt, over keys that often take several blocks.
Vars attention_operator(CaseBuilder& m) {
  const int64_t batch = m.batch();
  const int64_t key_heads = m.size(1, 3);
  const int64_t heads = key_heads * m.in_turn({1, 3, 2});
  const int64_t queries = m.in_turn({0, 1}) == 0 ? m.integer(1, 2) : m.size(3, 60);
  const int64_t keys = m.chance(0.4) ? m.integer(250, 540) : m.size(1, 90);
  const int64_t depth = m.channels(70);
  const int64_t value_depth = m.chance() ? depth : m.channels(70);

  op::Attention attention{.blind_gives_zero = true};
  if (m.chance()) attention.scale = static_cast<float>(m.real(0.1, 1));
  if (m.chance(0.2)) attention.softcap = static_cast<float>(m.real(0.5, 5));
  if (m.chance(0.6)) attention.after = m.chance(0.8) ? 0 : m.integer(1, 20);
  if (m.chance(0.3)) attention.before = m.integer(0, keys);

  const auto for_each_entry = [&](int64_t least, int64_t most) {
    const Shape shape{m.chance() ? batch : 1};
    const DType dtype = m.pick({DType::kInt32, DType::kInt64});
    return m.input_or_constant(shape,
                               {static_cast<double>(least), static_cast<double>(most), dtype});
  };
  Vars in{m.input({batch, heads, queries, depth}, {-2, 2}),
          m.input({batch, key_heads, keys, depth}), m.input({batch, key_heads, keys, value_depth})};
  in.resize(op::Attention::kSinks + 1);
  if (m.chance()) {
    Shape shape = m.broadcastable({batch, heads, queries, keys});
    if (shape.rank() > 0 && m.chance(0.3)) shape[shape.rank() - 1] = m.integer(2, keys + 9);
    in[op::Attention::kBias] = m.input_of(shape, {0, 3, -INFINITY, -1, 0.5, -20, 1});
  }
  if (m.chance(0.4)) in[op::Attention::kLengths] = for_each_entry(0, keys + 1);
  if (m.chance(0.7)) in[op::Attention::kFirst] = for_each_entry(-2, keys);
  if (m.chance(0.25)) in[op::Attention::kSinks] = m.constant({heads}, {-3, 3});
  return m.builder().add_multi(attention, in);
}

/// With a mask that no sum can say, and a step after the second product.
Vars attention_products(CaseBuilder& m) {
  const int64_t heads = m.size(1, 3);
  const int64_t queries = m.in_turn({0, 1}) == 0 ? m.integer(1, 8) : m.size(9, 60);
  const int64_t keys = m.chance(0.4) ? m.integer(250, 540) : m.size(2, 90);
  const int64_t depth = m.channels(40);
  const Var q = m.input({heads, queries, depth});
  const Var k = m.chance() ? m.input({m.chance() ? heads : 1, depth, keys})
                           : transpose(m.input({keys, heads, depth}), {1, 2, 0});
  const Var scores = m.add(op::MatMul{}, {q, k});
  const Var shown = less(m.input({queries, keys}), 0.5);
  const Var shares = m.add(op::Softmax{}, {select(shown, maximum(scores, -1), -4)});
  const Var mixed = m.add(op::MatMul{}, {shares, m.input({heads, keys, depth})});
  return {m.chance() ? mixed : maximum(mixed + q, 0)};
}

constexpr Family kAttentionFamilies[] = {
    {"attention", attention_operator, kOnCpu},
    {"attention_products", attention_products},
};

}  // namespace

std::span<const Family> attention_families() { return kAttentionFamilies; }

}  // namespace skiff::conformance
