// Each limit lets through what is just within it, and names itself for what is not.
#include "base/limits.h"

#include "survival/network.h"

namespace skiff {
namespace {

using Build = std::function<Var(Var)>;

/// The message from making a model within `chosen`, and running it after those are out of scope.
std::string outcome(const Limits& chosen, const Build& build, const Shape& shape = {4}) {
  return error_of([&] {
    const Model model = [&] {
      const LimitScope scope(chosen);
      Builder b;
      const Var x = b.input(floats(Shape::filled(shape.rank(), kFree)));
      return make_model({.graph = b.finish({build(x)})});
    }();
    Predictor(model, {.threads = 1}).run(noise(shape));
  });
}

void expect_limit(int64_t Limits::*limit, const char* name, int64_t enough, int64_t too_little,
                  const Build& build, const Shape& shape = {4}) {
  Limits chosen;
  chosen.*limit = enough;
  EXPECT_EQ(outcome(chosen, build, shape), "no error");
  chosen.*limit = too_little;
  const std::string message = outcome(chosen, build, shape);
  EXPECT_NE(message.find(name), message.npos) << message;
}

/// Loops within loops, each of `trips` trips.
Var nested(Var x, int depth, int trips) {
  if (depth == 0) return x + 1;
  Builder& b = x.builder();
  return b.loop(b.scalar(trips, DType::kInt64), {}, {x}, [&](const Vars& state) -> Vars {
    return {state[1], nested(state[2], depth - 1, trips)};
  })[0];
}

TEST(Limits, Nesting) {
  expect_limit(&Limits::nesting, "'nesting'", 3, 2, [](Var x) { return nested(x, 3, 1); });
}

TEST(Limits, TripsOfNestedLoopsAddUp) {
  expect_limit(&Limits::loop_trips, "'loop_trips'", 110, 109,
               [](Var x) { return nested(x, 2, 10); });
}

TEST(Limits, Rank) {
  expect_limit(&Limits::rank, "'rank'", 3, 2, [](Var x) { return unsqueeze(x, {0, 1}); });
}

TEST(Limits, Nodes) {
  expect_limit(&Limits::nodes, "'nodes'", 20, 19, [](Var x) {
    for (int i = 0; i < 20; ++i) x = x.builder().add(op::Softmax{}, {x});
    return x;
  });
}

TEST(Limits, TensorBytesHoldForTheShapesOfARun) {
  expect_limit(&Limits::tensor_bytes, "'tensor_bytes'", 4 << 20, (4 << 20) - 1,
               [](Var x) { return x * unsqueeze(x, {1}); }, {1024});
}

TEST(Limits, FoldedBytes) {
  expect_limit(&Limits::folded_bytes, "'folded_bytes'", 1 << 20, 1 << 19, [](Var x) {
    Builder& b = x.builder();
    return concat({x, b.add(op::Expand{}, {b.scalar(1), b.integers({1 << 18})})}, 0);
  });
}

TEST(Limits, ThatMakeNoSenseAreRefused) {
  EXPECT_EQ(error_of([] { Model::load("model.onnx", {.nesting = 65}); }),
            "the limit 'nesting' must be from 0 to 64, found 65");
}

TEST(Limits, APadOfAnyLengthIsPlannedAtOnce) {
  const auto padded_by = [](op::Pad::Mode mode, int64_t cells) {
    return [=](Var x) {
      Builder& b = x.builder();
      return b.add(op::Pad{mode}, {x, b.integers({0, cells})});
    };
  };
  for (const auto mode : {op::Pad::Mode::kReflect, op::Pad::Mode::kWrap, op::Pad::Mode::kEdge}) {
    EXPECT_EQ(outcome({}, padded_by(mode, 100'000)), "no error");
    const std::string message = outcome({}, padded_by(mode, int64_t{1} << 36));
    EXPECT_NE(message.find("'tensor_bytes'"), message.npos) << message;
  }
}

}  // namespace
}  // namespace skiff
