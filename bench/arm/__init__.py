"""Rates the inner loops of the aarch64 kernels with llvm-mca: `python -m bench.arm`."""
