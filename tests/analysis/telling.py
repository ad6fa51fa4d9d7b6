"""What a run tells its reader."""

from io import StringIO

from rich.console import Console

from prefladder.cli.comparison import print_comparison
from prefladder.report.summary import Summary


def printed(tables, everything=False, width=80):
    output = StringIO()
    print_comparison(
        Summary(tables), Console(file=output, width=width, markup=False, emoji=False), everything
    )
    return output.getvalue()


def told(tables, everything=False):
    """On one line, from a terminal so wide that no finding is dropped for want of room."""
    return " ".join(printed(tables, everything, width=1000).split())


def changes_found(tables):
    return [each for each in Summary(tables).findings if each.contrast.parent]
