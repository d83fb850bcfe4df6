# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs rdma-core's suite from FOLDER/tests and prints TAP.

usage: rdma_core_suite.py FOLDER [PATTERN]

The suite skips whatever a device lacks, so a skip fails here unless it is
for something that xroce does not mean to have.
"""
import importlib
import re
import sys
import unittest

ALLOWED_SKIPS = {
    'dma-buf': r'DmaBuf',
    'raw packet QPs': r'test_flow\.|test_rss_traffic\.|raw_qp',
    'tag matching': r'test_tag_matching\.',
    'imported objects': r'test_shared_pd\.|[iI]mport',
    'huge pages': r'huge',
}


def cases(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def run(number, test):
    name = test.id().removeprefix('tests.')
    result = test.run(unittest.TestResult())
    problems = [trace for _, trace in result.errors + result.failures]
    directive = ''
    for _, reason in result.skipped:
        allowed = [feature for feature, pattern in ALLOWED_SKIPS.items()
                   if re.search(pattern, name)]
        if allowed:
            directive = f' # SKIP needs {allowed[0]}'
        else:
            problems.append(f'skipped: {reason}')
    verdict = 'not ok' if problems else 'ok'
    print(f'{verdict} {number} - {name}{directive}', *problems, sep='\n',
          flush=True)
    return not problems


def main():
    folder, pattern = (sys.argv[1:] + [''])[:2]
    sys.path[:0] = [folder, f'{folder}/tests']
    del sys.argv[1:]
    importlib.import_module('args_parser').parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromName('tests')
    chosen = [test for test in cases(suite) if re.search(pattern, test.id())]
    results = []
    # A test frees its verbs objects when its last reference goes.
    del suite
    while chosen:
        results.append(run(len(results) + 1, chosen.pop(0)))
    return not (results and all(results))


if __name__ == '__main__':
    sys.exit(main())
