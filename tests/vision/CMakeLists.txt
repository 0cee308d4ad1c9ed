skiff_test(vision USES vision)
