"""Fills the folder of test data from the public sources in sources.toml."""
