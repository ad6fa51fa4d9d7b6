"""Where an agent's commands run, and whether it may use the web."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from prefladder.config.files import Location, Strict


class SandboxSettings(Strict):
    kind: Literal["auto", "docker", "apptainer", "bubblewrap"] = "auto"
    # For Docker, an image's name; for Apptainer, a SIF file or a root folder.
    image: Location | None = None
    # For each command.
    seconds: Annotated[float, Field(gt=0, le=3600)] = 30.0
    output_bytes: Annotated[int, Field(ge=100, le=1_000_000)] = 4000
    # Apptainer's own threads, a dozen or so, count against it.
    processes: Annotated[int, Field(ge=32, le=4096)] = 64
    # For each process.
    memory_mb: Annotated[int, Field(ge=64, le=1_000_000)] = 1024
    # For each writable folder. They are held in memory.
    disk_mb: Annotated[int, Field(ge=1, le=100_000)] = 64

    @model_validator(mode="after")
    def _image_is_usable(self) -> Self:
        if self.kind == "bubblewrap" and self.image is not None:
            raise ValueError("bubblewrap uses this machine's programs and takes no 'image'; remove one")
        if self.kind == "apptainer" and self.image is None:
            raise ValueError("Apptainer needs 'image': a SIF file or a root folder, such as ./ubuntu.sif")
        if self.image is not None and self.image[:1] in ("", "-"):
            raise ValueError(f"'{self.image}' cannot be an image; give a name or a path")
        return self


class WebSettings(Strict):
    # "ddgs", or the address of a SearXNG server.
    search: str = "ddgs"

    @field_validator("search")
    @classmethod
    def _is_an_engine(cls, search: str) -> str:
        url = urlsplit(search)
        if url.username or url.password or url.query:
            raise ValueError("the study is stored with the run, so the address cannot hold a login or query")
        if search != "ddgs" and not (url.scheme in ("http", "https") and url.hostname):
            raise ValueError(f"use ddgs, or a SearXNG address such as http://localhost:8888, not '{search}'")
        return search
