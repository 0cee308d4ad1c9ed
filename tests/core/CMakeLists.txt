skiff_test(core USES runtime)
