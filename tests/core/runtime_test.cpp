// The Predictor on small graphs, and the partitioner on a stand-in accelerator.
#include <cstdio>
#include <thread>

#include "backend/disk_cache.h"
#include "base/file.h"
#include "core/support.h"
#include "runtime/executor.h"
#include "runtime/model_state.h"
#include "runtime/precision/precision_plan.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

using Numbers = std::vector<double>;

Model model_of(const std::vector<Type>& types, const std::function<Vars(const Vars&)>& build) {
  Builder b;
  b.set_name("layer");
  Vars inputs;
  for (const Type& type : types) inputs.push_back(b.input(type));
  return make_model({.graph = b.finish(build(inputs))});
}

Model doubler() {
  return model_of({floats({kFree, 2})}, [](const Vars& in) -> Vars { return {in[0] * 2}; });
}

Numbers first_output(const NamedTensors& outputs) { return to_doubles(outputs[0].tensor); }

TEST(Predictor, TakesANewShapeOnAnyCall) {
  Predictor predictor(doubler());
  for (int64_t round = 0; round < 3 * int64_t{Executor::kCachedShapes}; ++round) {
    const int64_t rows = round % (Executor::kCachedShapes + 5);
    ASSERT_EQ(first_output(predictor.run(tensor_of({rows, 2}, Numbers(2 * rows, 1.5)))),
              Numbers(2 * rows, 3));
  }
}

TEST(Predictor, NamesTheCauseOfABadCall) {
  Predictor predictor(doubler());
  EXPECT_EQ(error_of([&] {
              predictor.run({{"image", noise({1, 2})}});
            }),
            "the model has no input 'image'; it takes 'input0'");
  EXPECT_EQ(error_of([&] { predictor.run(NamedTensors()); }), "input 'input0' is missing");
  EXPECT_EQ(error_of([&] {
              predictor.run(Tensor::zeros(DType::kUInt8, {1, 2}));
            }),
            "input 'input0' must be float32, found uint8");
  EXPECT_EQ(error_of([&] {
              predictor.run(noise({1, 3}));
            }),
            "input 'input0' must have shape [?,2], found [1,3]");
  EXPECT_THROW(Predictor(doubler(), {.device = "cpu:1"}), Error);
  EXPECT_THROW(Predictor(doubler(), {.precision = "fp8"}), Error);
  EXPECT_THROW(Predictor(doubler(), {.threads = -1}), Error);
}

TEST(Predictor, WarnsOfAPrecisionThatTheDeviceLacks) {
  const Predictor predictor(doubler(), {.device = "reference", .precision = "bf16"});
  EXPECT_EQ(predictor.warnings(),
            std::vector<std::string>{"reference does not compute in bf16; it uses fp32"});
}

TEST(Predictor, OutputsThatAreInputsOrConstantsAreCopies) {
  Predictor predictor(model_of({floats({2})}, [](const Vars& in) -> Vars {
    const Var negated = -in[0];
    return {in[0], in[0].builder().scalar(7), negated, negated};
  }));
  const Tensor x = tensor_of({2}, {1, 2});
  for (int round = 0; round < 2; ++round) {
    NamedTensors outputs = predictor.run(x);
    const std::vector<Numbers> expected{{1, 2}, {7}, {-1, -2}, {-1, -2}};
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(to_doubles(outputs[i].tensor), expected[i]);
      outputs[i].tensor.values<float>()[0] = 99;
    }
  }
}

TEST(Predictor, WritesInPlaceUnlessAnOutputIsAlsoAnInput) {
  Predictor predictor(
      model_of({floats({2, 2})}, [](const Vars& in) -> Vars { return {transpose(in[0], {})}; }));
  std::array inputs{tensor_of({2, 2}, {1, 2, 3, 4})};
  std::array outputs{Tensor(DType::kFloat32, {2, 2})};
  const void* place = outputs[0].data();
  predictor.run_into(inputs, outputs);
  EXPECT_EQ(outputs[0].data(), place);
  predictor.run_into(outputs, outputs);
  EXPECT_EQ(to_doubles(outputs[0]), (Numbers{1, 2, 3, 4}));
}

TEST(Predictor, PlansAgainWhenAShapeOperandChanges) {
  Predictor predictor(model_of({floats({4}), {DType::kInt64, {1}}}, [](const Vars& in) -> Vars {
    return {slice(in[0], {0}, in[1] + 1, {0}) * 10};
  }));
  const auto head = [&](double count) {
    return first_output(predictor.run({{"input0", tensor_of({4}, {1, 2, 3, 4})},
                                       {"input1", tensor_of({1}, {count}, DType::kInt64)}}));
  };
  EXPECT_EQ(head(0), Numbers{10});
  EXPECT_EQ(head(2), (Numbers{10, 20, 30}));
  EXPECT_EQ(head(0), Numbers{10});
}

TEST(Predictor, GoesOnAfterASizeThatDependsOnData) {
  Predictor predictor(model_of({floats({kFree})}, [](const Vars& in) -> Vars {
    const Var positive = in[0].builder().add(op::NonZero{}, {less(0, in[0])});
    return {take(in[0], reshape(positive, {-1}), 0) + 1};
  }));
  EXPECT_EQ(first_output(predictor.run(tensor_of({3}, {5, -1, 7}))), (Numbers{6, 8}));
  EXPECT_EQ(first_output(predictor.run(tensor_of({3}, {-5, -1, -7}))), Numbers{});
  const PlanReport report = predictor.inspect({{"input0", tensor_of({1}, {5})}});
  EXPECT_EQ(report.nodes[1].op, "NonZero");
  EXPECT_EQ(report.nodes[1].inputs, std::vector{report.nodes[0].outputs[0].name});
  EXPECT_EQ(report.nodes.back().outputs[0].name, "output0");
}

TEST(Predictor, RunsALoopWithABranchAndAGrowingValue) {
  Predictor predictor(model_of({floats({1}), {DType::kInt64, {}}}, [](const Vars& in) {
    Builder& b = in[0].builder();
    return b.loop(in[1], {}, {in[0]}, [&](const Vars& state) -> Vars {
      const Var next = b.branch(
          less(state[0], 1), [&] { return Vars{in[0] * 10}; }, [&] { return Vars{-in[0]}; })[0];
      return {state[1], concat({state[2], next}, 0), state[0]};
    });
  }));
  const auto run = [&](double trips) {
    return predictor.run(
        {{"input0", tensor_of({1}, {2})}, {"input1", tensor_of({}, {trips}, DType::kInt64)}});
  };
  EXPECT_EQ(first_output(run(3)), (Numbers{2, 20, -2, -2}));
  EXPECT_EQ(to_doubles(run(3)[1].tensor), (Numbers{0, 1, 2}));
  EXPECT_EQ(first_output(run(0)), Numbers{2});
}

TEST(Predictor, CanBeCancelledAndThenRunsAgain) {
  Predictor predictor(model_of({{DType::kBool, {}}}, [](const Vars& in) {
    return in[0].builder().loop({}, in[0], {in[0]}, [](const Vars& state) -> Vars {
      return {state[2], state[2]};
    });
  }));
  std::atomic<bool> done = false;
  std::thread canceller([&] {
    while (!done) {
      predictor.cancel();
      std::this_thread::yield();
    }
  });
  const std::string message = error_of([&] { predictor.run(tensor_of({}, {1}, DType::kBool)); });
  done = true;
  canceller.join();
  EXPECT_TRUE(message.ends_with("the run was cancelled")) << message;
  EXPECT_EQ(first_output(predictor.run(tensor_of({}, {0}, DType::kBool))), Numbers{0});
}

TEST(Predictor, MovesBetweenThreadsAndSharesItsModel) {
  const Model model = model_of({floats({kFree, 64})}, [](const Vars& in) -> Vars {
    return {in[0].builder().add(op::MatMul{}, {in[0], in[0].builder().constant(noise({64, 64}))})};
  });
  const Tensor x = noise({8, 64});
  Predictor wanderer(model);
  const Numbers expected = first_output(wanderer.run(x));
  const int64_t weights = wanderer.memory().weights;
  for (int round = 0; round < 10; ++round) {
    std::thread a([&] { EXPECT_EQ(first_output(wanderer.run(x)), expected); });
    std::thread b([&] { EXPECT_EQ(first_output(Predictor(model).run(x)), expected); });
    a.join();
    b.join();
  }
  EXPECT_EQ(wanderer.memory().weights, weights);
  wanderer.trim();
  EXPECT_EQ(first_output(wanderer.run(x)), expected);
}

TEST(Predictor, AutoRemembersItsChoice) {
  std::string folder = testing::TempDir() + "skiff-auto-XXXXXX";
  const Options options{.device = "auto", .cache_dir = mkdtemp(folder.data())};
  const auto chosen = [&] {
    Predictor predictor(doubler(), options);
    EXPECT_EQ(first_output(predictor.run(tensor_of({1, 2}, {1, 2}))), (Numbers{2, 4}));
    EXPECT_EQ(predictor.device(), "cpu");
    predictor.inspect({{"input0", tensor_of({1, 2}, {1, 2})}});  // which waits for the choice
    return predictor.device();
  };
  const std::string measured = chosen();
  const DiskCache cache(options, "auto", version());
  const std::string name = list_folder(folder + "/auto").at(0);
  const uint64_t key = std::stoull(name.substr(name.find('-') + 1), nullptr, 16);
  EXPECT_EQ(cache.read(key), measured);
  for (const DeviceInfo& device : devices()) {
    if (!device.available || device.name == "reference") continue;
    cache.write(key, device.name);
    EXPECT_EQ(chosen() == device.name, !device.name.starts_with("fpga")) << device.name;
  }
  write_file(folder + "/auto/" + name, as_bytes("damaged"));
  const std::string measured_again = chosen();
  EXPECT_EQ(cache.read(key), measured_again);
}

TEST(PrecisionPlan, KeepsAnyNameAndRefusesOtherFiles) {
  const std::string path = testing::TempDir() + "skiff plan.txt";
  const std::vector<std::string> layers{"/block.0/Conv", " two\nlines ", "100%25", "#1", "卷积"};
  write_precision_plan(path, layers);
  EXPECT_EQ(read_precision_plan(path), layers);
  EXPECT_NE(error_of([&] { Predictor(doubler(), {.precision_plan = path}); }).find("another model"),
            std::string::npos);

  write_file(path, as_bytes("skiff precision plan 1\r\n# why\r\n\r\nfp32\tlayer \r\n"));
  EXPECT_EQ(read_precision_plan(path), std::vector<std::string>{"layer"});
  for (const char* text :
       {"", "fp32 layer", "skiff precision plan 2", "skiff precision plan 1\nint8 a"}) {
    write_file(path, as_bytes(text));
    EXPECT_THROW(read_precision_plan(path), Error) << text;
  }
  std::remove(path.c_str());
}

/// Takes all but Softmax, in no time, behind a link of the given cost.
class StandIn final : public Backend {
 public:
  explicit StandIn(double transfer) : transfer_(transfer) {}
  std::string device() const override { return "stand-in"; }
  std::string precision() const override { return "fp32"; }
  Support supports(const Graph& /*graph*/, const Node& node) const override {
    return {node.is<op::Softmax>() ? "no softmax" : ""};
  }
  std::unique_ptr<Plan> plan(const Graph& /*region*/) override { return nullptr; }
  double transfer_seconds(int64_t /*bytes*/) const override { return transfer_; }

 private:
  double transfer_;
};

TEST(Partition, FallsBackAndReturnsIslandsThatDoNotPay) {
  Builder b;
  b.set_name("head");
  const Var product = b.add(op::MatMul{}, {b.input(floats({64, 64})), b.constant(noise({64, 64}))});
  const Graph graph = b.finish({-b.add(op::Softmax{}, {product})});
  Options options;
  WeightCache weights;
  const Cancellation cancelled;
  const auto devices_of = [&](double transfer) {
    std::vector<Device> chain;
    chain.push_back({std::make_unique<StandIn>(transfer), false});
    chain.push_back({make_reference_backend({options, weights, cancelled}), true});
    std::string found;
    for (const DeviceChoice& placement : partition(graph, chain, options).placements) {
      found += std::to_string(placement.device) + placement.reason.substr(0, 13) + ";";
    }
    return found;
  };
  EXPECT_EQ(devices_of(0), "0;1no softmax;0;");
  EXPECT_EQ(devices_of(1), "0;1no softmax;1its transfers;");
  options.strict = true;
  EXPECT_EQ(error_of([&] { devices_of(0); }),
            "strict is set, and stand-in cannot run Softmax 'head' (no softmax)");
}

}  // namespace
}  // namespace skiff
