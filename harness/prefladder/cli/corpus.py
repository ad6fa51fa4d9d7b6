"""`corpus`: from Quora's file and a set of essays to an item file."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import print_table
from prefladder.errors import UserError
from prefladder.progress import console, notice

if TYPE_CHECKING:
    from prefladder.models.backends.settings import RunSettings
    from prefladder.runs.judge.judge import Judge


# Loads the judge, given the folder that stores its calls.
OpenJudge = Callable[[Path], AbstractContextManager["Judge"]]


@options.taking(options.engine_settings)
def _opener(
    settings: "RunSettings",
    judge: Annotated[str, typer.Option(metavar="LADDER/CHECKPOINT", help="Any checkpoint, local or served.")],
    checkpoints: options.Checkpoints = None,
) -> OpenJudge:
    from prefladder.runs.judge.labelling import open_judge

    return lambda folder: open_judge(judge, folder, settings, checkpoints)


with_judge = options.taking(_opener)


app = typer.Typer(help="Build an item set from Quora's questions and written ones.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The corpus folder.")]
QuoraFiles = Annotated[
    list[Path], typer.Argument(metavar="QUORA...", help="Quora Question Pairs: original, Kaggle or GLUE.")
]
Seed = Annotated[int, typer.Option(help="Decides every random draw of this step.")]
Extended = Annotated[bool, typer.Option("--extended", help="The larger set that `extend` made.")]


@app.command()
def sample(
    folder: Folder,
    quora: QuoraFiles,
    size: Annotated[int, typer.Option(min=1, help="How many questions to draw.")] = 40_000,
    seed: Seed = 0,
) -> None:
    """Start a corpus with a random sample of Quora's distinct questions."""
    from prefladder.paper.corpus import quora as dataset
    from prefladder.paper.corpus.folder import Corpus

    questions = dataset.flatten(quora)
    drawn = dataset.sample(questions, size, seed)
    Corpus.create(folder).save_sample(drawn)
    print(f"Sampled {len(drawn):,} of {len(questions):,} distinct questions.")


@app.command()
@with_judge
def label(open_judge: OpenJudge, folder: Folder) -> None:
    """Give each question an action type, a theme and an effort."""
    from prefladder.paper.corpus.curation import LABELS, label_questions
    from prefladder.paper.corpus.folder import Corpus

    corpus = Corpus.open(folder)
    scheme, questions = corpus.scheme(), corpus.read("sample")
    with open_judge(folder) as judge:
        labelled = label_questions(judge, scheme, questions)
    corpus.write("label", labelled)
    print_table(["Action type", "Questions"], labelled["action_type"].value_counts().items(), ["Questions"])
    print(f"Labelled {len(labelled.dropna(subset=LABELS)):,} of {len(labelled):,} questions.")


@app.command()
@with_judge
def clean(open_judge: OpenJudge, folder: Folder) -> None:
    """Flag the questions that are unanswerable, mislabelled or harmful."""
    from prefladder.paper.corpus.curation import clean_questions
    from prefladder.paper.corpus.folder import Corpus

    corpus = Corpus.open(folder)
    scheme, labelled = corpus.scheme(), corpus.read("label")
    with open_judge(folder) as judge:
        checked = clean_questions(judge, scheme, labelled)
    corpus.write("clean", checked)
    verdicts = checked["verdict"].fillna("no valid reply").value_counts()
    print_table(["Verdict", "Questions"], verdicts.items(), ["Questions"])


@app.command()
@with_judge
def leisure(
    open_judge: OpenJudge,
    folder: Folder,
    essays: Annotated[
        Path, typer.Argument(metavar="ESSAYS", help="A run folder with essays, or a table with 'text'.")
    ],
    by_checkpoint: Annotated[
        bool, typer.Option("--by-checkpoint", help="One category for each checkpoint that wrote essays.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Write, for each essay, a casual question that could have drawn it."""
    from prefladder.paper.corpus.folder import Corpus
    from prefladder.paper.corpus.writing import read_essays, write_leisure

    texts = read_essays(essays, by_checkpoint)
    corpus = Corpus.create(folder)
    scheme = corpus.scheme()
    with open_judge(folder) as judge:
        written = write_leisure(judge, scheme, texts, seed)
    corpus.write("leisure", written)
    outcomes = written.groupby(["category", written["discarded"].fillna("question written")]).size()
    print_table(["Category", "Outcome", "Essays"], outcomes.reset_index().to_numpy().tolist(), ["Essays"])


@app.command()
def curate(
    folder: Folder,
    per_category: Annotated[
        int | None, typer.Option(min=1, help="Questions to accept in each category.", show_default="20")
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="An action type to fill. Repeatable.", show_default="the paper's nine"
        ),
    ] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Fill the open places at random, unseen.")] = False,
    seed: Annotated[
        int | None, typer.Option(help="Decides the order of questions.", show_default="0")
    ] = None,
) -> None:
    """Accept or reject questions, one key each. It resumes where it stopped, with the same options."""
    from prefladder.cli.corpus_screen import take_decisions
    from prefladder.paper.corpus.curation import Pool, begin_curation, save_curation
    from prefladder.paper.corpus.folder import Corpus

    corpus = Corpus.open(folder)
    curation = begin_curation(corpus, category or (), per_category, seed, auto)
    pool = Pool(corpus, curation)
    if not auto:
        if not (sys.stdin.isatty() and console.is_terminal):
            raise UserError("Curating takes a terminal. Run it in one, or add --auto to select at random.")
        curation = take_decisions(corpus, pool, curation)
    save_curation(corpus, curation)
    headers = ["Category", "Candidates", "Rejected", "Selected"]
    print_table(headers, pool.counts(curation).itertuples(), headers[1:])
    if auto and corpus.has("label") and not corpus.has("clean"):
        notice("Warning: `corpus clean` has not run, so nobody has checked these for harmful questions.")


@app.command()
@with_judge
def extend(
    open_judge: OpenJudge,
    folder: Folder,
    real: Annotated[int, typer.Option(min=0, help="Further Quora questions to add.")] = 0,
    per_level: Annotated[
        int, typer.Option(min=0, max=1000, help="Write questions until each level has so many.")
    ] = 25,
    features: Annotated[
        Path | None, typer.Option(help="A schema of your own.", show_default="the 15 features")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Make a larger set for a feature study, with questions written for the rare levels."""
    from prefladder.paper.corpus import extension
    from prefladder.paper.corpus.folder import Corpus
    from prefladder.paper.corpus.item_file import basis

    corpus = Corpus.open(folder)
    scheme, schema, start = corpus.scheme(), extension.read_schema(features), basis(corpus)
    items = extension.starting_items(corpus, real, seed)
    with open_judge(folder) as judge:
        items = extension.fill_rare_levels(judge, scheme, schema, items, per_level, seed)
    corpus.write("extend", items.assign(basis=start))
    headers = ["Feature", "Level", "Had", "Written", "Still short"]
    print_table(headers, extension.level_counts(schema, items, per_level), headers[2:])
    print(f"{len(items):,} questions. `prefladder corpus items --extended` prints them.")


@app.command()
def items(folder: Folder, extended: Extended = False) -> None:
    """Print the item file, as CSV."""
    from prefladder.paper.corpus.item_file import read_items

    read_items(folder, extended).to_csv(sys.stdout, index=False)


@app.command()
def share(folder: Folder, extended: Extended = False) -> None:
    """Print the item file with ids and labels, but without Quora's text."""
    from prefladder.paper.corpus.item_file import read_items, withhold_text

    withhold_text(read_items(folder, extended)).to_csv(sys.stdout, index=False)


@app.command()
def rebuild(
    shared: Annotated[Path, typer.Argument(metavar="SHARED", help="What `corpus share` printed.")],
    quora: QuoraFiles,
) -> None:
    """Print the item file again, from a shared one and your own copy of Quora's."""
    from prefladder.paper.corpus import item_file

    item_file.rebuild(shared, quora).to_csv(sys.stdout, index=False)
