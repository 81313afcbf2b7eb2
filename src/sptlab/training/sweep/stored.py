"""`sweep.json`: a sweep's command line and its jobs, and how it is taken up again."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sptlab.errors import SptlabError
from sptlab.report.folder import SWEEP, write_json
from sptlab.training.config import CHOICES, KEYS, SWEEP_KEYS
from sptlab.training.overrides import key_of
from sptlab.training.record import FORMAT, read_record, resume_command
from sptlab.training.saved import harmless_argument

MULTIRUN = ("-m", "--multirun")
# What may change when a sweep resumes: where it runs, who watches, and a study's length.
FREE = re.compile(r"hydra[./]launcher|logger|trainer\.accelerator|hydra\.sweeper\.n_(trials|jobs)")
# Hydra's own settings can name programs and shell commands. These cannot.
PLAIN = re.compile(
    r"hydra/(launcher|sweeper|sweeper/sampler)=\w+"
    r"|hydra\.(launcher|sweeper)(\.sampler)?\.(?!python)\w+=-?[\d.]+"
    r"|hydra\.launcher\.(partition|qos|account|constraint|gres)=[\w:.-]+"
    r"|hydra\.sweeper\.(direction|study_name)=\w+"
)


class StoredSweep(BaseModel):
    """The content of `sweep.json`."""

    format: int = FORMAT
    arguments: list[str]  # as they were typed, less the folder
    jobs: list[list[str]] = []  # the overrides of each, by its number

    @classmethod
    def read(cls, folder: Path) -> "StoredSweep":
        try:
            return cls.model_validate(read_record(folder, SWEEP))
        except ValidationError:
            raise SptlabError(f"{folder / SWEEP} is damaged.") from None

    def write(self, folder: Path) -> None:
        write_json(self.model_dump(), folder / SWEEP)

    def resume_command(self, folder: Path) -> str:
        return resume_command(folder, *(item for item in self.arguments if not inert(item)))


def inert(argument: str) -> bool:
    """Whether an argument can neither name code, nor read the environment or a foreign config."""
    key = key_of(argument)
    if argument in MULTIRUN or PLAIN.fullmatch(argument):
        return True
    simple = re.fullmatch(r"[\w.]+|model@baselines\.\w+", key)
    ours = simple and re.split(r"[.@]", key)[0] in {*KEYS, *CHOICES, *SWEEP_KEYS}
    name, value = key.rpartition(".")[2], argument.partition("=")[2]
    if key.startswith(("logger.", "callbacks.")):  # they could name a place to write to
        ours = ours and "{" not in value and harmless_argument(name, value)
    elif key in ("logger", "callbacks"):
        ours = ours and "{" not in value
    risks = ["$", "_target_", *([] if key == "data.path" else [".."])]
    return bool(ours) and not any(risk in argument.replace("\\", "") for risk in risks)


def resumed(folder: Path, given: Sequence[str]) -> StoredSweep:
    """A stored sweep with the arguments that are given now.

    It may be someone else's, so what could start code must be typed again.
    """
    stored = StoredSweep.read(folder)
    new = [item for item in given if item not in (*stored.arguments, *MULTIRUN)]
    for item in new:
        if not FREE.match(key_of(item)):
            raise SptlabError(f"{item} cannot be given here: a sweep resumes with its own jobs.")
    replaced = {key_of(item) for item in new}
    groups = tuple(f"{key.replace('/', '.')}." for key in replaced)  # logger=local ends logger.*
    kept = [a for a in stored.arguments if key_of(a) not in replaced]
    stored.arguments = [a for a in kept if a in given or not key_of(a).startswith(groups)]
    if any(not inert(item) and item not in given for item in stored.arguments):
        raise SptlabError(
            "This sweep has arguments that can start code or read your environment. If you trust "
            f"them, give them again: {stored.resume_command(folder)}"
        )
    stored.arguments += new
    return stored
