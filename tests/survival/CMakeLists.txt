skiff_test(survival USES runtime)
