// skiff inspect: a model's inputs and outputs, and what runs where.
#include <algorithm>
#include <map>

#include "base/file.h"
#include "cli/dot.h"
#include "cli/inputs.h"
#include "cli/models.h"
#include "cli/output.h"
#include "tools/pass_dump.h"

namespace skiff::cli {
namespace {

struct InspectSettings {
  ModelArguments model;
  Options options;
  bool nodes = false;
  bool ir = false;
  std::string graph;
};

/// A model, specialised to one set of inputs.
struct Inspection {
  std::vector<TensorInfo> inputs;
  PlanReport report;
  std::string device;
  std::string precision;
  int64_t macs = 0;
};

Inspection make_plan(const Model& model, const InspectSettings& settings) {
  const NamedTensors inputs = gather_inputs(model, settings.model, Unnamed::kGenerate);
  Predictor predictor(model, settings.options);
  Inspection plan{.report = predictor.inspect(inputs),
                  .device = predictor.device(),
                  .precision = predictor.precision()};
  print_warnings(predictor.warnings());
  for (const auto& [name, tensor] : inputs) {
    plan.inputs.push_back({name, tensor.dtype(), tensor.shape()});
  }
  for (const NodeReport& node : plan.report.nodes) plan.macs += node.macs;
  return plan;
}

Json node_json(const NodeReport& node) {
  return Json::object({{"name", node.name},
                       {"op", node.op},
                       {"device", node.device},
                       {"precision", node.precision},
                       {"reason", node.reason},
                       {"inputs", Json::array_of(node.inputs)},
                       {"outputs", Json::array_of(node.outputs, describe)},
                       {"macs", node.macs}});
}

Json plan_json(const Inspection& plan) {
  return Json::object({{"device", plan.device},
                       {"precision", plan.precision},
                       {"inputs", Json::array_of(plan.inputs, describe)},
                       {"outputs", Json::array_of(plan.report.outputs, describe)},
                       {"macs", plan.macs},
                       {"weight_bytes", plan.report.weight_bytes},
                       {"activation_bytes", plan.report.activation_bytes},
                       {"repairs", Json::array_of(plan.report.repairs)},
                       {"nodes", Json::array_of(plan.report.nodes, node_json)}});
}

Json model_json(const Model& model, const std::optional<Inspection>& plan) {
  Json metadata = Json::object();
  for (const auto& [key, value] : model.metadata()) metadata.set(key, value);
  return Json::object({{"path", model.path()},
                       {"format", model.format()},
                       {"metadata", metadata},
                       {"inputs", Json::array_of(model.inputs(), describe)},
                       {"outputs", Json::array_of(model.outputs(), describe)},
                       {"plan", plan ? plan_json(*plan) : Json()}});
}

/// The declared types, and beside them the planned ones where those say more.
void add_tensor_rows(std::vector<Row>& rows, const char* role,
                     const std::vector<TensorInfo>& declared,
                     const std::vector<TensorInfo>& planned) {
  for (size_t index = 0; index < declared.size(); ++index) {
    const bool differs = index < planned.size() && planned[index].shape != declared[index].shape;
    rows.push_back({role, declared[index].name, type_text(declared[index]),
                    differs ? "here " + type_text(planned[index]) : ""});
  }
}

void print_interface(const Model& model, const Inspection& plan) {
  print_line("{} ({})\n", model.path(), model.format());
  std::vector<Row> rows;
  add_tensor_rows(rows, "input", model.inputs(), plan.inputs);
  add_tensor_rows(rows, "output", model.outputs(), plan.report.outputs);
  print_table("llll", rows);
}

void print_operators(const Inspection& plan) {
  struct Total {
    int nodes = 0;
    double macs = 0;
  };
  std::map<Row, Total> totals;
  for (const NodeReport& node : plan.report.nodes) {
    Total& total = totals[{node.op, node.device, node.precision}];
    total.nodes += 1;
    total.macs += static_cast<double>(node.macs);
  }
  std::vector<Row> rows = {{"operator", "device", "precision", "nodes", "MACs", "share"}};
  for (const auto& [key, total] : totals) {
    rows.push_back({key[0], key[1], key[2], std::to_string(total.nodes), count_text(total.macs),
                    share_text(total.macs, static_cast<double>(plan.macs))});
  }
  print_line();
  print_table("lllrrr", rows);
}

/// All nodes, or only those that left the chosen device.
void print_nodes(const Inspection& plan, bool all) {
  std::vector<Row> rows = {{"node", "operator", "output", "MACs", "device", "precision", "reason"}};
  for (const NodeReport& node : plan.report.nodes) {
    if (!all && node.reason.empty()) continue;
    rows.push_back({node.name, node.op, node.outputs.empty() ? "" : type_text(node.outputs[0]),
                    count_text(static_cast<double>(node.macs)), node.device, node.precision,
                    node.reason});
  }
  if (rows.size() == 1) return;
  print_line();
  print_table("lllrlll", rows);
}

void print_plan(const Inspection& plan, bool all_nodes) {
  print_operators(plan);
  print_nodes(plan, all_nodes);
  print_line();
  print_table("ll", {{"device", plan.device + ", " + plan.precision},
                     {"MACs", count_text(static_cast<double>(plan.macs))},
                     {"weights", bytes_text(plan.report.weight_bytes)},
                     {"activations", bytes_text(plan.report.activation_bytes)}});
  if (!plan.report.repairs.empty()) print_line();
  for (const std::string& repair : plan.report.repairs) print_line("{}", visible(repair));
}

/// Without a plan the shapes are open, and only the passes for the whole model can be shown.
std::vector<tools::GraphDump> dump_ir(const Model& model, const InspectSettings& settings,
                                      const std::optional<Inspection>& plan) {
  Options options = settings.options;
  if (options.device == "auto") options.device = plan ? plan->device : "cpu";
  if (!plan) return tools::dump_passes(model, options, nullptr);
  const NamedTensors inputs = gather_inputs(model, settings.model, Unnamed::kGenerate);
  return tools::dump_passes(model, options, &inputs);
}

Json dump_json(const tools::GraphDump& dump) {
  return Json::object({{"after", dump.after}, {"graph", dump.text}});
}

int inspect(const InspectSettings& settings, bool json) {
  const Model model = open_model(settings.model.path);
  std::optional<Inspection> plan;
  try {
    plan = make_plan(model, settings);
  } catch (const OpenShape& error) {
    // Users inspect a model to learn which shapes to give, so that much is still shown.
    if (settings.nodes || !settings.graph.empty()) throw;
    print_warnings({skiff::format("the plan is not shown: {}", error.what())});
  }
  if (plan && !settings.graph.empty()) {
    write_file(settings.graph, as_bytes(to_dot(plan->inputs, plan->report)));
  }
  const auto dumps = settings.ir ? dump_ir(model, settings, plan) : std::vector<tools::GraphDump>();
  if (json) {
    Json report = model_json(model, plan);
    if (settings.ir) report.set("ir", Json::array_of(dumps, dump_json));
    print_json(report);
  } else if (settings.ir) {
    for (const auto& [after, text] : dumps) print_line("# after {}\n{}", after, text);
  } else {
    print_interface(model, plan.value_or(Inspection()));
    if (plan) print_plan(*plan, settings.nodes);
  }
  return kSuccess;
}

}  // namespace

Command inspect_command() {
  auto settings = std::make_shared<InspectSettings>();
  const Flags flags = {
      {"--nodes", "", "List every node, and not only those that left the device", &settings->nodes},
      {"--ir", "", "Print the graph as imported, and after each pass that changes it",
       &settings->ir},
      {"--graph", "FILE.dot", "Draw the optimised graph, coloured by device", &settings->graph},
  };
  return {.name = "inspect",
          .summary = "Show a model's inputs, outputs, operators, memory and placement",
          .flags = model_flags(settings->model, flags),
          .options = &settings->options,
          .run = [settings](bool json) { return inspect(*settings, json); }};
}

}  // namespace skiff::cli
