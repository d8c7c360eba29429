"""The manual is true to the programs, the package and itself."""

import inspect
import re
import tomllib
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import voicefed
from voicefed.operations.settings import configurable

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PROGRAMS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def tokens(page):
    return MarkdownIt("js-default").parse(read(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open")
    texts = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def links(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    targets = (part.attrs.get("href") or part.attrs.get("src") for part in parts)
    return [target for target in targets if target and not target.startswith("https://")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links("README.md")}
    assert set(PAGES) - listed == {ROOT / "README.md"}


def commands():
    for name, entry in PROGRAMS.items():
        program = configurable(import_module(entry.partition(":")[0]).app, "CONFIG")
        for word, command in getattr(program, "commands", {"": program}).items():
            yield f"{name} {word}".strip(), command


def test_the_reference_has_every_command_argument_and_option():
    actual, documented = {}, {}
    for name, command in commands():
        options = [each for each in command.params if each.param_type_name == "option"]
        flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
        required = {each.opts[0] for each in options if each.required}
        arguments = [each.required for each in command.params if each not in options]
        actual[name] = flags, required, arguments
    rows = re.findall(
        r"^\| `(voicefed[\w-]*(?: [a-z]+)?)([^`]*)` \|(.*)$", read("docs/commands.md"), re.M
    )
    for name, usage, rest in rows:
        required = set(re.findall(r"--[\w-]+", usage))
        flags = required | set(re.findall(r"`(--[\w-]+)", rest.rpartition(" | ")[2]))
        if name.split()[0] != "voicefed":
            flags |= {"--dir", "--config"}  # which the page gives once
        arguments = [not word.startswith("[") for word in usage.partition("--")[0].split()]
        documented[name] = flags, required, arguments
    assert documented == actual


def signature(name):
    """Without types, as the page has it. Only the observer has a default that is no literal."""
    given = inspect.signature(reduce(getattr, name.split("."), voicefed))
    bare = [each.replace(annotation=each.empty) for each in given.parameters.values()]
    text = str(inspect.Signature([each for each in bare if each.name != "self"]))
    return re.sub(r"<function unobserved.*?>", "...", text)


def test_the_reference_has_exactly_the_public_names_and_their_signatures():
    rows = re.findall(r"^\| `voicefed\.([\w.]+)(\(.*?\))?` \|", read("docs/python.md"), re.M)
    assert {name.partition(".")[0] for name, _ in rows} == set(voicefed.__all__)
    for name, documented in rows:
        if documented or inspect.isroutine(reduce(getattr, name.split("."), voicefed)):
            assert documented == signature(name), name


def test_the_reference_has_every_key_of_a_study():
    keys = set()
    for name, value in voicefed.Study():
        keys |= set(getattr(type(value), "model_fields", [name]))
    first_cells = " ".join(re.findall(r"^\| (`[^|]*) \|", read("docs/study.md"), re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == keys | {"preset"}


def test_examples_use_only_public_names():
    for page in PAGES:
        for code in (token.content for token in tokens(page) if token.info == "python"):
            assert "from voicefed" not in code, page
            assert set(re.findall(r"\bvoicefed\.(\w+)", code)) <= set(voicefed.__all__), page
