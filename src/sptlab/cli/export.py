"""`sptlab export`: write a calibration network as ONNX."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from sptlab.cli import usage, wants_help
from sptlab.errors import SptlabError
from sptlab.report.folder import run_folder


def export(arguments: Sequence[str]) -> None:
    if wants_help(arguments):
        print(
            usage("export"),
            "RUN may also name shipped weights, such as calibrate_harmonic.",
            sep="\n",
        )
        return
    name, *options = arguments
    if len(options) > 1 or not all(option.startswith("out=") for option in options):
        raise SptlabError(f"The only option is out=: {usage('export')}")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise SptlabError("Exporting needs ONNX. In sptlab's folder, run: pip install '.[onnx]'")
    from sptlab.methods.calibrate import export
    from sptlab.nn import store

    run = run_folder(name)
    shipped = {key: path for key, path in store.shipped().items() if key.startswith("calibrate_")}
    if (run / store.FILE).is_file():
        weights, out = run / store.FILE, run / "model.onnx"
    elif name in shipped:
        weights, out = shipped[name], Path(f"{name}.onnx")
    else:
        raise SptlabError(
            f"{run} holds no network. Name the folder of a finished training run, or one of: "
            f"{', '.join(sorted(shipped))}."
        )
    out = Path(options[0].removeprefix("out=")).expanduser() if options else out
    if out.exists():
        raise SptlabError(f"{out} already exists. Give another out=.")
    print(export.export(weights, out), f"Wrote {out}.", sep="\n")
