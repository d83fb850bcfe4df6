# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Prints the device and the index of an interface's RoCE v2 GID for IPv4, as test suites do."""
import errno
import glob
import os
import pathlib
import subprocess
import sys

CLASS = '/sys/class/infiniband'

for name in glob.glob(f'{CLASS}/*/ports/*/gid_attrs/ndevs/*'):
    entry = pathlib.Path(name)
    port = entry.parents[2]
    try:
        interface = entry.read_text().strip()
    except OSError as error:
        assert error.errno == errno.EINVAL
        continue
    gid = subprocess.check_output(['cat', entry.name], cwd=port / 'gids', text=True)
    kind = (port / 'gid_attrs/types' / entry.name).read_text()
    if interface == sys.argv[1] and kind == 'RoCE v2\n' and ':ffff:' in gid:
        print(port.resolve().parents[1].name, entry.name)

by_path = [(folder, files) for folder, _, files in os.walk(CLASS)]
assert len(by_path) > 10
assert by_path == [(folder, files) for folder, _, files, _ in os.fwalk(CLASS)]
