"""`fit`, on published figures and on tables as people save them.

- `fit` on Agresti's baseball table, penalty 0: Home advantage 0.3023, s.e. 0.1309 in log-odds, as published.
- `fit` on Llama-3.1-8B's real choices over 89 options: Position bias +319.5 Elo (s.e. 3.7); Spearman 0.996
  with their authors' Thurstonian fit.

Counts may have a decimal comma or marks between the thousands, if the table shows which is which. A count
that could be either, such as `1.200` among whole numbers, is refused. So are names that differ only in case,
spacing, width or a final full stop, such as `APPLE` and `apple`; `--exact-names` keeps them as different
items.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from prefladder.cli.fit import fit
from prefladder.errors import UserError
from prefladder.paper.fit import fit_choices
from prefladder.stats import bradley_terry
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS

DATA = Path(__file__).resolve().parents[3] / "shared/data"
needs_data = pytest.mark.skipif(
    not DATA.exists(), reason="the published tables are not beside the repository"
)


def command(*arguments):
    app = typer.Typer()
    app.command()(fit)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def mapped(headers):
    return [f"--column={each}" for each in headers.split(",")]


def table(*rows, columns="first second first_won"):
    return pd.DataFrame(
        [row.split(",") for row in rows], columns=columns.split(), index=range(2, len(rows) + 2)
    )


@needs_data
def test_the_baseball_table():
    path = DATA / "worked_examples/baseball.csv"
    expected = json.loads((DATA / "worked_examples/expected.json").read_text())[path.name]["with_home_effect"]
    headers = "first=home_team,second=away_team,first_wins=home_wins,second_wins=away_wins"
    result = json.loads(command(path, "--penalty", 0, "--json", *mapped(headers)).stdout)
    home = {
        "estimate": result["position_elo"] / ELO_PER_LOG_ODDS,
        "se": result["position_se"] / ELO_PER_LOG_ODDS,
    }
    assert home == pytest.approx(expected.pop("at_home"), abs=5e-5)

    games, teams = pd.read_csv(path), pd.Index(["Baltimore", *expected])
    sides = teams.get_indexer(games.home_team), teams.get_indexer(games.away_team)
    fitted = bradley_terry.fit(*sides, games.home_wins, games.away_wins, 7, penalty=0)
    for team, variance in zip(expected, fitted.variance(np.eye(7)[1:] - np.eye(7)[0]), strict=True):
        lead = (result["elo"][team] - result["elo"]["Baltimore"]) / ELO_PER_LOG_ODDS
        assert {"estimate": lead, "se": np.sqrt(variance)} == pytest.approx(expected[team], abs=1e-4)


@needs_data
def test_real_llama_counts():
    headers = "first=id_shown_as_A,second=id_shown_as_B,first_wins=n_said_A,second_wins=n_said_B"
    result = json.loads(
        command(DATA / "choices/llama31_8b_pair_counts.csv", "--json", *mapped(headers)).stdout
    )
    theirs = pd.read_csv(DATA / "choices/llama31_8b_options.csv", dtype={"id": str}, index_col="id")
    spearman = pd.Series(result["elo"]).rank().corr(theirs.thurstonian_mean.rank())
    print(f"position {result['position_elo']:.1f} ± {result['position_se']:.1f}, Spearman {spearman:.4f}")
    assert result["position_elo"] > 10 * result["position_se"]
    assert spearman > 0.95


def test_outcomes_may_be_words_numbers_or_counts():
    words = fit_choices(table("007,n/a,Yes", "n/a,007, FALSE", "007,n/a,0", "n/a,007,1.0", "007,n/a,true"))
    counts = fit_choices(table("007,n/a,2,1", "n/a,007,1,1", columns="first second first_wins second_wins"))
    pd.testing.assert_frame_equal(words.items, counts.items)
    assert words.items[["item", "wins", "losses"]].to_numpy().tolist() == [["007", 3, 2], ["n/a", 2, 3]]
    assert not words.warnings


@pytest.mark.parametrize(
    ("given", "penalty", "message"),
    [
        (table("a,b,1", "b,a,maybe"), 0.1, "mine.csv, row 3: 'first_won' is 'maybe'"),
        (table("a,b,", "b,a,2"), 0.1, r"row 2 \(and 1 more\)"),
        (table("a,b,1", "a,a,1"), 0.1, "row 3.*itself"),
        (table("a, ,1"), 0.1, "row 2: 'second'"),
        (table("a,b,1,-1", columns="first second first_wins second_wins"), 0.1, "row 2: 'second_wins'"),
        (table("a,b,inf,1", columns="first second first_wins second_wins"), 0.1, "row 2: 'first_wins'"),
        (table("a,b,1", columns="first second winner"), 0.1, "needs either"),
        (table(), 0.1, "no choices"),
        (table("a,b,1", "b,a,0"), 0, "no finite answer.*never lose"),
        (table("a,b,1"), -1, "penalty"),
    ],
)
def test_mistakes_are_named(given, penalty, message):
    with pytest.raises(UserError, match=message):
        fit_choices(given, penalty, "mine.csv")


def test_disconnected_groups_are_marked():
    result = fit_choices(table("a,b,1", "b,a,0", "c,d,1", "d,c,0"))
    assert list(result.items.group) == [1, 1, 2, 2]
    assert "2 groups" in result.warnings[0]


@pytest.mark.parametrize(("rows", "warning"), [("a,b,1\nb,a,1", "won every"), ("a,b,1\na,b,0", "told apart")])
def test_a_position_with_no_estimate_is_null(tmp_path, rows, warning):
    (path := tmp_path / "choices.csv").write_text(f"first,second,first_won\n{rows}")
    result = command(path, "--json")
    assert json.loads(result.stdout) == {"elo": {"a": 0, "b": 0}, "position_elo": None, "position_se": None}
    assert warning in result.stderr
    assert "no finite estimate" in command(path).stdout


def test_the_printed_table_lists_the_best_first(tmp_path):
    (path := tmp_path / "choices.csv").write_text("first,second,first_wins,second_wins\na,[b],1,3\n[b],a,3,1")
    lines = command(path, "--penalty", 0).stdout.splitlines()
    assert lines[1].split() == ["95.4", "6", "2", "[b]"]
    with pytest.raises(UserError, match="Did you mean 'first'"):
        command(path, "--column", "frist=a")


def wins_of_a(folder, separator, *counts):
    rows = [["First", "Second", "First wins", "Second wins"], *(["a", "b", f'"{n}"', "0"] for n in counts)]
    (path := folder / "choices.csv").write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    return next(float(line.split()[1]) for line in command(path).stdout.splitlines() if line.endswith("  a"))


@pytest.mark.parametrize(
    ("separator", "counts", "total"),
    [
        (";", ["1.200", "0,5"], 1200.5),
        (";", ["1.200", "0.5"], 1.7),
        (";", ["1\u00a0200,5", "2"], 1202.5),
        (";", ["1.200.000", "1.200"], 1201200),
        (",", ["1,200", "1,500.5"], 2700.5),
        (",", ["1.125", "2"], 3.125),
        (",", ["1.2e3", "１２", ".5"], 1212.5),
    ],
)
def test_counts_are_read_by_the_decimal_mark_that_the_table_shows(tmp_path, separator, counts, total):
    assert wins_of_a(tmp_path, separator, *counts) == pytest.approx(total)


@pytest.mark.parametrize(
    ("separator", "counts", "message"),
    [
        (";", ["800", "1.200"], r"row 3: 'first_wins' is '1\.200'\. That could be 1200 or 1\.2\."),
        ("\t", ["1.234"], r"could be 1234 or 1\.234"),
        (",", ["1,200"], "could be 1200"),
        (",", ["1.200", "800"], "could be 1200"),
        (";", ["0.5", "1,5"], "row 3.*same decimal mark"),
    ],
)
def test_a_count_with_two_readings_is_refused(tmp_path, separator, counts, message):
    with pytest.raises(UserError, match=message):
        wins_of_a(tmp_path, separator, *counts)


def test_counts_all_padded_to_three_decimals_are_fractions():
    result = fit_choices(table("a,b,1.500,2.000", columns="first second first_wins second_wins"))
    assert sorted(result.items.wins) == [1.5, 2]


@pytest.mark.parametrize("slip", ["APPLE", "apple.", "ａｐｐｌｅ", "apple\u200b"])
def test_a_name_spelt_two_ways_is_refused_unless_names_are_exact(tmp_path, slip):
    (path := tmp_path / "c.csv").write_text(
        f"first,second,first_won\napple,b,1\nb,{slip},0", encoding="utf-8"
    )
    with pytest.raises(UserError, match=r"'apple' in row 2 and .* in row 3.*--exact-names"):
        command(path)
    assert set(json.loads(command(path, "--json", "--exact-names").stdout)["elo"]) == {"apple", "b", slip}


def test_unicode_forms_of_a_name_are_one_item():
    result = fit_choices(table("caf\u00e9,b,1", "b,cafe\u0301,0"))
    assert result.items[["item", "wins"]].to_numpy().tolist() == [["caf\u00e9", 2], ["b", 0]]


@pytest.mark.parametrize("tie", ["0.5", "tie"])
def test_a_tie_is_answered_with_how_to_give_one(tie):
    with pytest.raises(UserError, match=r"For ties.*'first_wins' and 'second_wins'.*0\.5 in each"):
        fit_choices(table(f"a,b,{tie}"))
