#include "decoder/step_graph.h"

#include <set>

#include "base/convert.h"
#include "base/error.h"
#include "builder/axes.h"
#include "ir/cost.h"
#include "ir/shape_rules.h"
#include "passes/decoder/eager.h"
#include "passes/passes.h"
#include "runtime/model_state.h"

namespace skiff::decoding {
namespace {

/// A graph with the names of its ends.
struct Step {
  Graph graph;
  std::vector<std::string> inputs;
  std::vector<Role> roles;
  std::vector<std::string> outputs;

  ValueId add_input(Role role, const char* name, const Shape& shape) {
    inputs.emplace_back(name);
    roles.push_back(role);
    return graph.add_input({DType::kInt64, shape});
  }

  void drop_unread_inputs() {
    remove_dead_code(graph);
    const Uses uses(graph);
    for (auto i = std::ssize(inputs); i-- > 0;) {
      if (uses.count[graph.inputs[i]] > 0) continue;
      graph.inputs.erase(graph.inputs.begin() + i);
      inputs.erase(inputs.begin() + i);
      roles.erase(roles.begin() + i);
    }
  }
};

size_t find_logits(const std::vector<TensorInfo>& outputs) {
  const auto named = std::find_if(outputs.begin(), outputs.end(),
                                  [](const TensorInfo& output) { return output.name == "logits"; });
  require(named != outputs.end(), "the model has no output 'logits'");
  return named - outputs.begin();
}

/// The graph computes in float32 anyway, so its ends may as well be that.
void widen_ends(Graph& graph) {
  const auto widen = [](DType& dtype) {
    if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) dtype = DType::kFloat32;
  };
  std::set<ValueId> ends(graph.inputs.begin(), graph.inputs.end());
  ends.insert(graph.outputs.begin(), graph.outputs.end());
  for (const ValueId id : ends) {
    if (!graph.is_constant(id)) widen(graph.values[id].type.dtype);
  }
  for (Node& node : graph.nodes) {
    auto* map = std::get_if<op::Map>(&node.op);
    if (map == nullptr) continue;
    for (Term& term : map->expr.terms) {
      if (term.fn == Fn::kInput) term.dtype = graph.dtype(node.inputs[term.args[0]]);
    }
    map->expr.terms.back().dtype = graph.dtype(node.output());
  }
  passes::simplify(graph);
}

/// One branch of a merged file, with only the logits and the caches that it makes as outputs.
Step trimmed_step(const Model& model, LoweringOptions::Quantized form, bool uses_cache) {
  const Graph& whole = model.state().lowered_graph(form);
  Step step;
  Builder b;
  Vars arguments;
  for (const TensorInfo& input : model.inputs()) {
    const Type& type = whole.type(whole.inputs[arguments.size()]);
    const Role role = role_of(input.name);
    arguments.push_back(b.input(type));
    step.inputs.push_back(input.name);
    step.roles.push_back(role);
    if (role == Role::kUseCache) arguments.back() = b.scalar(uses_cache ? 1 : 0, type.dtype);
  }
  const Vars results = b.replay(whole, arguments);
  Vars kept{results[find_logits(model.outputs())]};
  step.outputs.emplace_back("logits");
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    const Role role = role_of(name);
    if (role != Role::kCache && (role != Role::kCrossCache || uses_cache)) continue;
    kept.push_back(results[i]);
    step.outputs.push_back(name);
  }
  step.graph = b.finish(kept);
  widen_ends(step.graph);
  step.drop_unread_inputs();
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Role role = step.roles[i];
    require(role != Role::kUnknown && role != Role::kEmbeddings &&
                step.graph.type(step.graph.inputs[i]).ranked,
            "a Decoder cannot fill the input '{}'; run this model with a Predictor",
            step.inputs[i]);
  }
  return step;
}

/// The value that takes the place of a cache input at the next step.
ValueId successor_of(const Step& step, size_t input) {
  for (size_t i = 1; i < step.outputs.size(); ++i) {
    if (cache_key(step.outputs[i]) == cache_key(step.inputs[input])) return step.graph.outputs[i];
  }
  fail("the model has no output that follows its input '{}'", step.inputs[input]);
}

/// A windowed cache takes the new rows, and then a Gather drops its oldest. But a Decoder can be
/// rewound, so it keeps them all: it skips the Gather, and claims a capacity that is never reached.
void keep_windowed_caches_whole(Step& step) {
  Graph& graph = step.graph;
  const Uses uses(graph);
  const auto maker = [&](ValueId id) {
    return uses.producer[id] < 0 ? nullptr : &graph.nodes[uses.producer[id]];
  };
  std::set<std::pair<std::string, ValueId>> windowed;  // each layer, with its cache
  ValueId length = kNone;
  for (ValueId& present : graph.outputs) {
    const Node* drop = maker(present);
    Node* append = drop != nullptr && drop->is<op::Gather>() ? maker(drop->inputs[0]) : nullptr;
    if (append == nullptr || !append->is<op::UpdateCache>()) continue;
    if (length == kNone) length = step.add_input(Role::kLength, "rows", {1});
    windowed.emplace(append->name, append->inputs[0]);
    append->inputs[3] = length;
    present = append->output();
  }
  // The importer has the capacity as a Reshape of one of the cache's sizes, which checks it.
  for (Node& node : graph.nodes) {
    const Node* size = node.is<op::Reshape>() ? maker(node.inputs[0]) : nullptr;
    const Node* shape =
        size != nullptr && size->is<op::Gather>() ? maker(size->inputs[0]) : nullptr;
    if (shape == nullptr || !windowed.contains({node.name, shape->inputs[0]})) continue;
    node.op = op::Concat{0};
    node.inputs = {graph.add_constant(Tensor::copy_of({1}, std::array{int64_t{INT32_MAX}}))};
  }
  remove_dead_code(graph);
}

/// Fixes all sizes of each cache but its length, and checks that it grows with the tokens.
void settle_caches(Step& step, const Probes& probes, int64_t tokens) {
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.roles[i] != Role::kCache) continue;
    const ValueId past = step.graph.inputs[i];
    const ValueId present = successor_of(step, i);
    const bool grows = probes.type_varies(past) && probes.in_both([&](const Probe& probe) {
      Shape shape = probe[past].type.shape;
      shape[length_axis(shape)] += tokens;
      // The data may tell the length, as GroupQueryAttention's does.
      return !probe[present].type.is_fixed() || probe[present].type.shape == shape;
    });
    require(grows, "'{}' is no cache that grows with each token; run this model with a Predictor",
            step.inputs[i]);
    Shape& shape = step.graph.values[past].type.shape = probes.both[0][past].type.shape;
    shape[length_axis(shape)] = kFree;
  }
}

/// For each value, whether it is a cache before or after its append. Empty unless nothing else
/// looks at their elements but attention, which can be told where to stop.
std::vector<bool> caches_fit_for_updates(const Step& step) {
  const Graph& graph = step.graph;
  const Uses uses(graph);
  std::vector<bool> is_cache(graph.values.size());
  std::set<const Node*> appends;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.roles[i] != Role::kCache) continue;
    const ValueId past = graph.inputs[i];
    const ValueId present = successor_of(step, i);
    if (uses.producer[present] < 0 || graph.shape(past).rank() != 4) return {};
    const Node& append = graph.nodes[uses.producer[present]];
    const bool joins = append.is<op::Concat>() && append.inputs.size() == 2;
    if (!(joins || append.is<op::UpdateCache>()) || append.inputs[0] != past) return {};
    appends.insert(&append);
    is_cache[past] = is_cache[present] = true;
  }
  for (const Node& node : graph.nodes) {
    const auto is_appended = [&](size_t slot) {
      return is_cache[node.inputs[slot]] && uses.producer[node.inputs[slot]] >= 0;
    };
    const bool attends = node.is<op::Attention>() && is_appended(1) && is_appended(2);
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.has(slot) || !is_cache[node.inputs[slot]] || node.is<op::ShapeOf>()) continue;
      if (attends ? slot != 1 && slot != 2 : slot != 0 || !appends.contains(&node)) return {};
    }
  }
  return is_cache;
}

/// Returns whether it could.
bool update_caches_in_place(Step& step, const Probe& probe) {
  const std::vector<bool> is_cache = caches_fit_for_updates(step);
  if (is_cache.empty()) return false;
  Graph& graph = step.graph;
  const Uses uses(graph);
  const ValueId past_length = step.add_input(Role::kPastLength, "past length", {1});
  const ValueId length = step.add_input(Role::kLength, "length", {1});
  for (Node& node : graph.nodes) {
    const auto reads_cache = [&](size_t slot) { return is_cache[node.inputs[slot]]; };
    if (node.is<op::Attention>() && reads_cache(op::Attention::kKeys)) {
      if (!node.has(op::Attention::kLengths)) node.inputs[op::Attention::kLengths] = length;
    } else if (node.is<op::ShapeOf>() && reads_cache(0)) {
      const ValueId cache = node.inputs[0];
      const bool is_past = uses.producer[cache] < 0;
      const Shape shape = probe[cache].type.shape;
      node.op = op::Concat{0};
      node.inputs = {graph.add_constant(Tensor::copy_of({2}, std::array{shape[0], shape[1]})),
                     is_past ? past_length : length,
                     graph.add_constant(Tensor::copy_of({1}, std::array{shape[3]}))};
    } else if (is_cache[node.output()]) {
      node.inputs = {node.inputs[0], node.inputs[1], node.has(2) ? node.inputs[2] : past_length,
                     kNone};
      node.op = op::UpdateCache{};
    }
  }
  return true;
}

/// Picks the wanted rows before the product that makes the logits, which is a fifth of a small
/// model. Returns whether the logits have a row for each token.
bool pick_logit_rows(Step& step, const Probe& probe, int64_t tokens) {
  Graph& graph = step.graph;
  const auto has_rows = [&](ValueId id) {
    const Type& type = probe[id].type;
    return type.is_fixed() && type.shape.rank() == 3 && type.shape[1] == tokens;
  };
  const Uses uses(graph);
  const Graph fixed{probe};
  const auto works_on_rows = [&](const Node& node) {
    const bool multiplies = !node.is<op::Conv>() && !node.is<op::ConvTranspose>() &&
                            has_rows(node.inputs[0]) && count_macs(fixed, node) > 0;
    return (node.is<op::Map>() || multiplies) && has_rows(node.inputs[0]) &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId id) {
             return id == kNone ||
                    (graph.is_constant(id) && (multiplies || graph.shape(id).rank() <= 1));
           });
  };
  ValueId rows = graph.outputs[0];
  if (!has_rows(rows)) return false;
  int reader = -1;
  while (uses.producer[rows] >= 0 && uses.count[rows] == 1 &&
         works_on_rows(graph.nodes[uses.producer[rows]])) {
    reader = uses.producer[rows];
    rows = graph.nodes[reader].inputs[0];
  }
  const ValueId wanted = step.add_input(Role::kLogitRows, "logit rows", {kFree});
  const ValueId picked = add_node(graph, op::Gather{.axis = 1}, {rows, wanted}, "logits");
  if (reader < 0) {
    graph.outputs[0] = picked;
  } else {
    graph.nodes[reader].inputs[0] = picked;
    std::rotate(graph.nodes.begin() + reader, graph.nodes.end() - 1, graph.nodes.end());
  }
  return true;
}

Model model_of(Step step, const Model& source, Progress progress) {
  const Model::State& state = source.state();
  Network network{.graph = std::move(step.graph),
                  .format = state.network.format,
                  .path = state.network.path,
                  .packed_layers = state.layer_names,
                  .fp32_layers = state.network.fp32_layers,
                  .check_weights = state.network.check_weights,
                  .check_file = state.network.check_file};
  const auto list = [&](const std::vector<std::string>& names, const std::vector<ValueId>& ids) {
    std::vector<TensorInfo> infos;
    for (const ValueId id : ids) {
      infos.push_back({names[infos.size()], network.graph.dtype(id), network.graph.shape(id)});
    }
    return infos;
  };
  network.inputs = list(step.inputs, network.graph.inputs);
  network.outputs = list(step.outputs, network.graph.outputs);
  return Model(std::make_shared<Model::State>(std::move(network), progress, state.shared_weights));
}

bool has_free_token_count(const Step& step) {
  const auto tokens = std::find(step.roles.begin(), step.roles.end(), Role::kTokens);
  require(tokens != step.roles.end(), "the model has no input 'input_ids'");
  const Shape& shape = step.graph.shape(step.graph.inputs[tokens - step.roles.begin()]);
  require(shape.rank() > 0 && may_equal(shape.elements(), 1),
          "a Decoder needs 'input_ids' of any length, or of one token; found {}", shape);
  return shape.back() == kFree;
}

}  // namespace

bool is_merged(const Model& model) {
  return std::any_of(model.inputs().begin(), model.inputs().end(), [](const TensorInfo& input) {
    return role_of(input.name) == Role::kUseCache;
  });
}

StepGraph first_step(const Model& model, LoweringOptions::Quantized form) {
  const LimitScope scope(model.state().limits);
  Step step = trimmed_step(model, form, false);
  const bool several = has_free_token_count(step);
  std::vector<Role> roles = step.roles;
  return {.model = model_of(std::move(step), model, Progress::kLowered),
          .roles = std::move(roles),
          .takes_several_tokens = several};
}

StepGraph later_step(const Model& model, LoweringOptions::Quantized form, bool follows_first) {
  const LimitScope scope(model.state().limits);
  Step step = trimmed_step(model, form, true);
  keep_windowed_caches_whole(step);
  const bool several = has_free_token_count(step) && !follows_first;
  const int64_t tokens = several ? 2 : 1;
  const auto inputs = [&] { return probe_inputs(step.graph, step.roles, 1, tokens); };
  recognize_attention(step.graph, inputs());

  const Probes probes(step.graph, inputs());
  settle_caches(step, probes, tokens);
  const bool picks_rows = pick_logit_rows(step, probes.both[0], tokens);
  const bool in_place = update_caches_in_place(step, probes.both[0]);
  passes::share_shape_arithmetic(step.graph);
  step.drop_unread_inputs();
  mark_eager_nodes(step.graph, inputs());

  std::vector<Role> roles = step.roles;
  return {.model = model_of(std::move(step), model, Progress::kPrepared),
          .roles = std::move(roles),
          .in_place = in_place,
          .gives_all_rows = picks_rows,
          .takes_several_tokens = several};
}

}  // namespace skiff::decoding
