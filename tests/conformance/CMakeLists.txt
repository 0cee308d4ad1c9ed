skiff_test(conformance USES tools)
