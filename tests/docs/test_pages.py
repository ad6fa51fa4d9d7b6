"""What the manual names is there: links, anchors, files, commands, YAML keys, tables and columns."""

import re
import runpy
import shlex
import textwrap
from pathlib import Path

import pytest
import typer
import yaml

import prefladder
from ladders import invoke
from prefladder.cli.main import app
from prefladder.cli.tables import NAMES
from prefladder.config.features import FeatureSchema
from prefladder.config.files import read_yaml
from prefladder.config.ladders import Catalog, Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.experiments.freeform.tools.settings import SandboxSettings
from prefladder.experiments.registry import KINDS, load
from prefladder.runs.slurm.sbatch import Site
from prefladder.study.study import Study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def tables():
    return prefladder.Results(ROOT / "tests" / "compatibility" / "release-15453ca")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        link for link, to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for _, to, _ in links(PAGES[0])}


@each_page
def test_named_files_exist(page):
    named = re.findall(r"(?<![\w/.])(?:tests|benchmarks|scripts|eval|examples)/[\w./-]*\w", page.read_text())
    assert not [path for path in named if not (ROOT / path).exists()]


def commands(text):
    """Each one's words, and whether it is whole. In prose, a command may be named without its arguments."""
    for block in re.findall(r"```(?:sh|bash)\n(.*?)```", text.replace("\\\n", " "), re.DOTALL):
        for line in re.findall(
            r"(?:^|[ (]|bin/)prefladder (.*)", re.sub(r"(^| )#.*", "", block, flags=re.M), re.M
        ):
            yield shlex.split(re.split(r" (?:\d?>|[|&;])", line)[0]), True
    for line in re.findall(r"`prefladder ([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL)):
        yield shlex.split(re.split(r" [>|]", line)[0]), False


def parse(words, is_whole):
    """As the command line would, and without running anything."""
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    if is_whole and not {"--help", "--version"} & set(words):
        command.make_context("prefladder", words)
    else:
        known = {"--help", "--"} | {option for parameter in command.params for option in parameter.opts}
        own = words[: words.index("--")] if "--" in words else words
        assert {word.partition("=")[0] for word in own if word.startswith("--")} <= known


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nprefladder rn olmo2-7b\n```",
        "```sh\nX=1 .venv/bin/prefladder run olmo2-7b \\\n  --studdy quick\n```",
        "```sh\nprefladder export > out.csv\n```",
        "```sh\nprefladder extend runs/a --blocks many\n```",
        "Use `prefladder compare DIR --every`.",
    ],
)
def test_the_check_sees_a_wrong_command(text):
    (command,) = commands(text)
    with pytest.raises(Exception, match=r"^.rn.$|--studdy|(?i:missing)|valid integer|--every"):
        parse(*command)


@each_page
def test_example_commands_parse(page, tables):
    for words, is_whole in commands(page.read_text()):
        print("prefladder", *words)
        parse(words, is_whole)
        if "--table" in words[:-1] and (name := words[words.index("--table") + 1]).islower():
            assert name in tables.table_names


@each_page
def test_yaml_examples_are_valid(page, tmp_path):
    """An example is a whole file of some sort, or one ladder's keys."""
    models = [
        Study,
        Catalog,
        Ladder,
        FeatureSchema,
        Site,
        *(each.wording_model for each in load(KINDS.values())),
    ]
    for text in map(textwrap.dedent, re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)):
        (path := tmp_path / "example.yaml").write_text(text)
        keys, refusals = yaml.safe_load(text).keys(), []
        for model in (each for each in models if keys <= each.model_fields.keys()):
            try:
                read_yaml(path, model)
                break
            except UserError as error:
                refusals.append(str(error))
        else:
            pytest.fail("\n".join([text, *(refusals or ["No file has all these keys."])]))


@pytest.mark.parametrize("name", ["command_reference.py", "table_reference.py"])
def test_the_generated_references_are_current(name):
    script = runpy.run_path(str(ROOT / "scripts" / name))
    assert script["PAGE"].read_text() == script["page"](), "Run `make docs`."


def test_every_table_is_described(tables):
    assert sorted(NAMES) == sorted(tables.table_names)


def test_every_yaml_key_and_python_name_is_in_the_manual():
    text = "\n".join(page.read_text() for page in PAGES)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    models = [Study, Catalog, Ladder, Checkpoint, Site, SandboxSettings, *load(KINDS.values())]
    names = {*prefladder.__all__, *(key for model in models for key in model.model_fields)}
    # prefladder itself sets `sweep`, on the steps of one.
    assert names - set(re.findall(r"\w+", code)) - {"sweep"} == set()


def test_help_leads_with_the_main_job_and_ends_with_the_papers_tools():
    shown = invoke("--help").stdout
    commands = re.findall(r"^[│|] ([a-z][\w-]+)  ", shown, re.MULTILINE)
    assert "prefladder run ./sft ./dpo --items traffic.jsonl" in shown
    assert (commands[0], commands[-2:]) == ("run", ["fit", "corpus"])
