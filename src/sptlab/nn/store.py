"""Weights files: safetensors whose header says which network they are and what it has seen."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from sptlab.errors import SptlabError
from sptlab.nn.base import Network
from sptlab.simulate.batch import Domain

FILE = "model.safetensors"

N = TypeVar("N", bound=Network)


def shipped() -> dict[str, Path]:
    """The weights files that come with sptlab, by their names, such as `hurst`."""
    return {path.stem: path for path in Path(__file__).parents[1].glob("**/weights/*.safetensors")}


def save(network: Network, domain: Domain, path: Path) -> None:
    header = {
        "network": network.stored_as or type(network).__name__,
        "architecture": network.architecture.model_dump_json(),
        "domain": json.dumps(asdict(domain)),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: value.cpu().clone() for name, value in network.state_dict().items()}, path, header
    )


def load(kind: type[N], path: Path) -> tuple[N, Domain]:
    """Read a weights file, or that of a run folder. Nothing in the file chooses what code runs."""
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise SptlabError(f"{path} does not exist. Name the folder of a finished training run.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        if header.get("network") != (kind.stored_as or kind.__name__):
            raise SptlabError(f"{path} does not hold a {kind.__name__}.")
        network = kind(**json.loads(header["architecture"]))
        network.load_state_dict(load_file(path))
        seen = json.loads(header["domain"])
        return network, Domain(tuple(seen["steps"]), tuple(seen["dims"]), seen["ideal_camera"])
    except (SafetensorError, RuntimeError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise SptlabError(f"{path} is damaged: {error}") from None
