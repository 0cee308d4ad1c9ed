skiff_test(reference USES reference)
