#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads Markdown pages for selftests/e2e/docs/manual.sh.

pages.py links PAGE...     prints each link whose file or heading does not exist
pages.py commands PAGE...  prints each xroce command, option or make target that no help lists
pages.py steps PAGE        prints the page's commands, as calls of that test's functions
"""
import functools
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parents[2]
ON_PEER = "# on 192.0.2.1"
FAULT_RULE = re.compile(r"(?<=--fault )'(.*?)'")


@functools.cache
def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page: Path) -> Iterator[Token]:
    for token in tokens(page):
        yield from token.children or []


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    titles = (title.content for before, title in zip(tokens(page), tokens(page)[1:])
              if before.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page: Path) -> Iterator[str]:
    for token in inline(page):
        link = str(token.attrs.get("href") or token.attrs.get("src") or "")
        if not link or "://" in link:
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or anchor and anchor not in anchors(target):
            yield link


@functools.cache
def help_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def unknown_options(subcommand: str, words: str) -> Iterator[str]:
    known = re.findall(r"--?[a-z][\w-]*", help_of("xroce", subcommand, "--help"))
    return (word for word in re.findall(r"(?<![^\s'])--?[a-z][\w-]*", words) if word not in known)


def unknown_words(command: str) -> Iterator[str]:
    if found := re.search(r"(?:^|[\s/])xroce ([a-z]+)\b(.*)", command):
        usage = help_of("xroce", found[1], "--help")
        if not usage.startswith(f"Usage: xroce {found[1]}"):
            yield found[1]
        own, *program = re.split(r" --(?![\w-])", found[2], maxsplit=1)
        yield from unknown_options("fault", " ".join(FAULT_RULE.findall(own)))
        yield from unknown_options(found[1], FAULT_RULE.sub("", own))
        if found[1] == "fault" and (action := re.match(r" ([a-z][\w-]*)", own)):
            if not re.search(rf"^  {action[1]} ", usage, re.M):
                yield action[1]
        yield from unknown_words("".join(program))
    elif found := re.match(r"\s*(?:sudo |\w+=\S+ )*make ([a-z][\w-]*)(?!\S)", command):
        targets = help_of("make", "-C", str(ROOT), "help")
        if not re.search(rf"^make {found[1]} ", targets, re.M) and found[1] != "help":
            yield found[1]


def typed(block: Token) -> str:
    if block.info == "console":
        return "\n".join(re.findall(r"^\$ (.*)", block.content, re.M))
    return block.content


def wrong_commands(page: Path) -> Iterator[str]:
    blocks = (typed(token) for token in tokens(page) if token.info in ("sh", "console", "yaml"))
    spans = (token.content for token in inline(page) if token.type == "code_inline")
    for text in *blocks, *spans:
        for command in re.split(r"[\n;&|]", re.sub(r" #.*|\\\n", "", text)):
            yield from (f"{word} in: {command.strip()}" for word in unknown_words(command))


def steps_of(block: Token) -> Iterator[list[str]]:
    if block.info == "console":
        for exchange in re.split(r"^\$ ", block.content, flags=re.M)[1:]:
            yield ["shows", *exchange.rstrip("\n").split("\n")]
    elif block.info == "sh":
        for part in re.split(rf"^(.*{re.escape(ON_PEER)})\n", block.content, flags=re.M):
            if part:
                yield ["on_the_peer" if part.endswith(ON_PEER) else "types", part]


def steps(page: Path) -> Iterator[list[str]]:
    for before, token in zip(tokens(page), tokens(page)[1:]):
        if token.type == "fence" and not before.content.startswith("<!-- not run: "):
            yield from steps_of(token)


def main() -> int:
    job, pages = sys.argv[1], [Path(name) for name in sys.argv[2:]]
    if job == "steps":
        print(*map(shlex.join, steps(pages[0])), sep="\n")
        return 0
    find = {"links": broken_links, "commands": wrong_commands}[job]
    faults = [f"{page}: {fault}" for page in pages for fault in find(page)]
    print(*faults, sep="\n", end="\n" if faults else "")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
