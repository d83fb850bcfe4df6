# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
name: Set up xroce
description: Puts xroce on the PATH, so that `xroce run -- COMMAND` gives RDMA tests a device.
inputs:
  archive:
    description: The path or https URL of an archive from `make dist`. Without one, xroce is built from this action's checkout.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/install" "$ARCHIVE"'
      env:
        ARCHIVE: ${{ inputs.archive }}
