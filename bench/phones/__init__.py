"""What Mesa's compilers for phones make of Skiff's kernels."""
