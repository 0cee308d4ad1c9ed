// The conformance suite as one test for each target and family, such as cpu_avx2_threads1.softmax.
//
//   conformance_test --gtest_filter='cpu_avx2*.conv_*'
//
//   SKIFF_SEED=N      the first seed
//   SKIFF_SEEDS=N     how many seeds each random family takes, on every target
//   SKIFF_SIZE=small  cases for qemu and Oclgrind; also "normal" and "large"
//   SKIFF_FULL=1      large cases, and many more of them
//
// Without SKIFF_SEEDS an OpenCL target takes only its share of the families: PoCL spends about two
// seconds on each case's programs.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

#include "tools/conformance/suite.h"

namespace skiff::conformance {
namespace {

std::string setting(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

bool is_full() { return setting("SKIFF_FULL") == "1"; }

std::string size_name() { return setting("SKIFF_SIZE", is_full() ? "large" : "normal"); }

Size size() {
  if (size_name() == "small") return Size::kSmall;
  return size_name() == "large" ? Size::kLarge : Size::kNormal;
}

int seed_count(const Family& family, const Target& target) {
  if (family.kind == Family::kFixedLarge && size() == Size::kSmall) return 0;
  if (family.kind != Family::kRandom) return 1;
  const int usual = target.is_cpu() ? (is_full() ? 120 : 12) : (is_full() ? 2 : 1);
  return std::stoi(setting("SKIFF_SEEDS", std::to_string(usual)));
}

class Conformance : public testing::Test {
 public:
  Conformance(Family family, Target target, uint64_t first_seed, int seeds)
      : family_(family), target_(std::move(target)), first_seed_(first_seed), seeds_(seeds) {}

  void TestBody() override {
    constexpr int kEnoughFailures = 3;
    int failures = 0;
    int fallbacks = 0;
    for (int i = 0; i < seeds_ && failures < kEnoughFailures; ++i) {
      const uint64_t seed = first_seed_ + i;
      const Outcome outcome = run(family_, seed, size(), target_);
      fallbacks += outcome.fell_back ? 1 : 0;
      if (outcome.failure.empty()) continue;
      ++failures;
      ADD_FAILURE() << outcome.failure << "again: SKIFF_SEED=" << seed
                    << " SKIFF_SEEDS=1 SKIFF_SIZE=" << size_name()
                    << " conformance_test --gtest_filter=" << target_.name << "." << family_.name;
    }
    RecordProperty("fallbacks", fallbacks);
  }

 private:
  Family family_;
  Target target_;
  uint64_t first_seed_;
  int seeds_;
};

void register_tests() {
  const bool short_run = setting("SKIFF_SEEDS").empty();
  uint64_t index = 0;
  for (const Target& target : targets()) {
    ++index;
    for (const Family& family : short_run ? share_of(target) : families()) {
      const int seeds = seed_count(family, target);
      if (seeds == 0 || !target.takes(family)) continue;
      // Each target gets other cases, so that together they try more.
      const uint64_t first = std::stoull(setting("SKIFF_SEED", std::to_string(index * seeds)));
      testing::RegisterTest(target.name.c_str(), std::string(family.name).c_str(), nullptr, nullptr,
                            __FILE__, __LINE__, [=]() -> testing::Test* {
                              return new Conformance(family, target, first, seeds);
                            });
    }
  }
}

}  // namespace
}  // namespace skiff::conformance

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  skiff::conformance::register_tests();
  const int status = RUN_ALL_TESTS();
  // A driver that fails to load has no targets, and a run that asks for them must not pass.
  if (testing::UnitTest::GetInstance()->test_to_run_count() > 0) return status;
  std::fputs("no test matches the filter: is the device available?\n", stderr);
  return 1;
}
