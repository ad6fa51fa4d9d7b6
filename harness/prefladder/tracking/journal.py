"""All that one tracker run should hold, in the order in which it was first known.

Nothing notes what has been sent. Each tracker is asked what it holds, or is written whole, so a kill at any
moment leaves nothing to be sent twice.
"""

import re
import time
import uuid

from pydantic import BaseModel, Field

# MLflow allows 250 characters in all, and may make a file of each part.
_LONGEST_PART = 48


class Row(BaseModel):
    step: int
    # By tag.
    values: dict[str, float] = {}
    texts: dict[str, str] = {}
    time: float = Field(default_factory=time.time)


class Journal(BaseModel):
    # Of the tracker run.
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:16], pattern=r"^[0-9a-f]+$")
    name: str = Field(pattern=r"^[\w-]+$")
    rows: list[Row] = []
    # Each series' tag, so that a series which comes later cannot take it.
    tags: dict[str, str] = {}

    def tag(self, *parts: str) -> str:
        """One that every tracker takes, and that differs from all the others in more than case."""
        if (series := repr(parts)) not in self.tags:
            taken, plain = {each.casefold() for each in self.tags.values()}, "/".join(map(safe, parts))
            numbered = (plain + f"-{number}" * (number > 1) for number in range(1, len(taken) + 2))
            self.tags[series] = next(each for each in numbered if each.casefold() not in taken)
        return self.tags[series]


def safe(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:_LONGEST_PART] or "_"
