"""Print the tables of docs/performance.md: python tests/benchmarks/speed.py [PART ...]."""

import argparse
import os
import platform
from pkgutil import resolve_name

# A part's module is imported only if it runs, so that a part needs only its own peers.
PARTS = {
    "small": "speed_commands:small",
    "first": "speed_commands:first",
    "large": "speed_commands:large",
    "peers": "speed_peers:peers",
    "read": "speed_peers:read",
    "crowded": "speed_commands:crowded",
    "methods": "speed_commands:methods",
    "million": "speed_commands:million",
    "kernels": "speed_kernels:kernels",
    "races": "speed_training:races",
    "overhead": "speed_training:overhead",
    "gpu": "speed_gpu:gpu",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--baseline", help="the python of another version of sptlab")
    parser.add_argument("--peers", help="a python with saspt, lumicks.pylake, kinisi and ase")
    parser.add_argument("--only", nargs="+", metavar="METHOD", help="time only these methods")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the large inputs")
    parser.add_argument("--cpu", action="store_true", help="time commands by CPU, not the clock")
    parser.add_argument(
        "--cap",
        type=float,
        default=30,
        help="a paper's recipe trains for so many times our time to its score; 0 leaves it out",
    )
    given = parser.parse_args()
    for name in set(given.parts) - PARTS.keys():
        parser.error(f"there is no part {name!r}")
    os.environ["TQDM_DISABLE"] = "1"
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in given.parts or PARTS:
        resolve_name(PARTS[name])(*[] if name == "gpu" else [given])
