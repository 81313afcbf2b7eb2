"""Weights files: safetensors whose header says which network they are and what it has seen."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as to_bytes
from torch import nn

from sptlab.errors import SptlabError
from sptlab.nn.base import Network
from sptlab.nn.device import current_device, own_random_state
from sptlab.report.folder import replacing, run_folder
from sptlab.simulate.batch import Domain

FILE = "model.safetensors"

N = TypeVar("N", bound=Network)


def shipped() -> dict[str, Path]:
    """The weights files that come with sptlab, by their names, such as `hurst`."""
    return {path.stem: path for path in Path(__file__).parents[1].glob("**/weights/*.safetensors")}


def save(network: nn.Module, domain: Domain, path: Path) -> None:
    """Write a network's weights, with its class, its architecture and the data it has seen."""
    architecture = getattr(network, "architecture", None)
    header = {
        "network": getattr(network, "stored_as", "") or type(network).__name__,
        "architecture": architecture.model_dump_json() if architecture else "{}",
        "domain": json.dumps(asdict(domain)),
    }
    if not type(network).__module__.startswith("sptlab."):
        header["origin"] = "user"
    weights = {name: v.cpu().clone().contiguous() for name, v in network.state_dict().items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(to_bytes(weights, header))


def load(kind: type[N], path: Path) -> tuple[N, Domain]:
    """Read a weights file, or that of a run or of a sweep's best job, onto the current device.

    Nothing in the file chooses what code runs. A user's own network stands in for `kind` if it
    gives the same outputs; its class must be one that the user's own configs name.
    """
    path = _weights_file(path)
    with _reading(path) as header, own_random_state():
        if (
            header.get("network") == (kind.stored_as or kind.__name__)
            and header["architecture"] != "{}"
        ):
            network = kind(**json.loads(header["architecture"]))
            return network, load_into(network, path)
    if header.get("origin") != "user":
        raise SptlabError(f"{path} does not hold a {kind.__name__}.")
    from sptlab.training.api import load_user_network  # only its run's config can build it

    return load_user_network(kind, path.parent)


def load_into(network: nn.Module, path: Path) -> Domain:
    """Give a network the weights of a file or a run, and return the data that those have seen."""
    path = _weights_file(path)
    with _reading(path) as header:
        weights, seen = load_file(path), json.loads(header["domain"])
        domain = Domain(tuple(seen["steps"]), tuple(seen["dims"]), seen["ideal_camera"])
    own = network.state_dict()
    for name in sorted(own.keys() | weights.keys()):
        if name not in own or name not in weights or own[name].shape != weights[name].shape:
            raise SptlabError(
                f"The weights of {path} do not fit this {type(network).__name__}: they differ in "
                f"{name}. Give the model the settings of that run."
            )
    network.load_state_dict(weights)
    network.to(current_device()).eval()
    return domain


def _weights_file(path: Path) -> Path:
    path = run_folder(path) / FILE if path.is_dir() else path
    if not path.is_file():
        raise SptlabError(f"{path} does not exist. Name the folder of a finished training run.")
    return path


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    """The file's header. What goes wrong inside counts as damage to the file."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        yield header
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise SptlabError(f"{path} is damaged: {error}") from None
