// The suite itself: it must fail where it should.
#include <gtest/gtest.h>

#include <cmath>

#include "reference/compare.h"
#include "tools/conformance/layers.h"
#include "tools/conformance/suite.h"

namespace skiff::conformance {
namespace {

Outcome on_cpu(Vars (*make)(CaseBuilder&), Native native) {
  return run({"probe", make, native}, 7, Size::kNormal, targets().front());
}

TEST(Harness, ReportsAWrongElementWithItsSeedAndGraph) {
  const auto exact_sums = [](CaseBuilder& m) {
    m.test_case().accuracy = Accuracy::kExact;  // which sums in float are not
    return Vars{dense(m, m.input({4, 200}), 8)};
  };
  const std::string failure = on_cpu(exact_sums, kOnAll).failure;
  for (const char* part : {"elements are wrong", "seed 7", "MatMul("}) {
    EXPECT_NE(failure.find(part), std::string::npos) << failure;
  }
}

TEST(Harness, NoticesAFallback) {
  const auto in_double = [](CaseBuilder& m) {
    return Vars{m.add(op::Softmax{}, {m.input({4, 5}, {.dtype = DType::kFloat64})})};
  };
  EXPECT_NE(on_cpu(in_double, kOnAll).failure.find("ran on reference"), std::string::npos);
  const Outcome allowed = on_cpu(in_double, kOnNone);
  EXPECT_EQ(allowed.failure, "");
  EXPECT_TRUE(allowed.fell_back);
}

TEST(Harness, NoToleranceExcusesANanOrAnInteger) {
  const auto wrong = [](auto found, auto expected) {
    return compare(Tensor::copy_of({1}, std::array{found}),
                   Tensor::copy_of({1}, std::array{expected}), {1, 1})
        .wrong;
  };
  EXPECT_EQ(wrong(NAN, NAN), 0);
  EXPECT_EQ(wrong(NAN, 1.0F), 1);
  EXPECT_EQ(wrong(1.0F, NAN), 1);
  EXPECT_EQ(wrong(-INFINITY, INFINITY), 1);
  EXPECT_EQ(wrong(INT64_MAX, INT64_MAX - 1), 1);
}

}  // namespace
}  // namespace skiff::conformance
