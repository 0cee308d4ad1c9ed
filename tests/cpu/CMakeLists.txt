skiff_test(cpu USES tools)
