"""Leaving the process of a caller, which may be a trainer, as it was."""

import csv
import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def as_found() -> Iterator[None]:
    """Puts back what libraries change when they are imported or used. An engine sees to torch's state."""
    python, numpy, environment = random.getstate(), np.random.get_state(), dict(os.environ)
    cell_limit = csv.field_size_limit()
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        csv.field_size_limit(cell_limit)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment.items() - os.environ.items())
