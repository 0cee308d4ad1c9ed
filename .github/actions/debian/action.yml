name: Prepare a Debian container
description: What the scripts cannot install by themselves.

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - name: Trust the checkout, which the runner's user owns
      shell: bash
      run: git config --global --add safe.directory '*'
