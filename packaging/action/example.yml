# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A workflow for a project that has xroce as the submodule xroce/.
on: push
jobs:
  rdma:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: ./xroce/packaging/action
      - run: xroce run -- make test
