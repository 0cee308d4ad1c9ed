skiff_test(conformance IN_HALVES USES tools)

# Every CPU has at least four targets, and four families are random graphs: 20,000 or more in all.
add_test(NAME random_graphs CONFIGURATIONS full
  COMMAND conformance_test --gtest_brief=1 --gtest_filter=cpu_*.*random*)
set_tests_properties(random_graphs PROPERTIES ENVIRONMENT "SKIFF_SEEDS=1250;SKIFF_SIZE=normal")
