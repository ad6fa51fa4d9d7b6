"""The corpus folder: a scheme, and one file for each step that has run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from prefladder.atomic import write_text
from prefladder.config.files import read_yaml
from prefladder.errors import UserError
from prefladder.paper.corpus.scheme import SHIPPED_SCHEME, Scheme
from prefladder.runs.store.records import write_parquet

Step = Literal["sample", "label", "clean", "leisure", "extend"]


@dataclass(frozen=True)
class Corpus:
    path: Path

    @classmethod
    def open(cls, path: Path) -> "Corpus":
        if not (path / "scheme.yaml").is_file():
            raise UserError(f"{path} is not a corpus folder. Start one with `prefladder corpus sample`.")
        return cls(path)

    @classmethod
    def create(cls, path: Path) -> "Corpus":
        """Opens the folder, and starts it if it is new."""
        if not (path / "scheme.yaml").is_file():
            write_text(path / "scheme.yaml", SHIPPED_SCHEME.read_text(encoding="utf-8"))
        return cls(path)

    @property
    def curation(self) -> Path:
        return self.path / "curation.json"

    def scheme(self) -> Scheme:
        return read_yaml(self.path / "scheme.yaml", Scheme)

    def has(self, step: Step) -> bool:
        return self._file(step).is_file()

    def read(self, step: Step) -> pd.DataFrame:
        if not self.has(step):
            raise UserError(f"{self.path}: run `prefladder corpus {step}` first.")
        try:
            return pd.read_parquet(self._file(step))
        except pa.ArrowInvalid as error:
            raise UserError(f"{self._file(step)} is damaged. Delete it and run `corpus {step}`.") from error

    def write(self, step: Step, table: pd.DataFrame) -> None:
        write_parquet(self._file(step), pa.Table.from_pandas(table.astype("str"), preserve_index=False))

    def save_sample(self, sample: pd.DataFrame) -> None:
        """A sample may grow. Replacing it would orphan the labels and decisions made on it."""
        if self.has("label"):
            labelled = self.read("label")[["id", "text"]]
            if len(labelled.merge(sample)) < len(labelled):
                raise UserError(
                    f"{self.path} holds labels for questions that this sample lacks. "
                    "Give the same files and --seed with a --size as large, or choose another folder."
                )
        self.write("sample", sample)

    def _file(self, step: Step) -> Path:
        return self.path / f"{step}.parquet"
