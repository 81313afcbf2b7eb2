"""Every speed target against its baseline: python tests/benchmarks/speed.py [PART ...]."""

import argparse
import os
import platform
from pkgutil import resolve_name


def part(name, *arguments):
    """Its module is imported only if it runs, so that a part needs only its own peers."""
    return lambda *more: resolve_name(name)(*arguments, *more)


RACES = ("calibrate", "segment", "changepoint")
PARTS = {
    "kernels": part("speed_peers:kernels"),
    "fingerprint": part("speed_fingerprint:fingerprint"),
    "read": part("speed_peers:read"),
    "start": part("speed_commands:start"),
    "width": part("speed_commands:width"),
    "tenfold": part("speed_commands:width", 10),
    "largest": part("speed_commands:largest"),
    "overhead": part("speed_training:overhead"),
    **{name: part("speed_training:race", name) for name in RACES},
    "gpu": part("speed_gpu:gpu"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument(
        "--cap",
        type=float,
        default=30,
        help="a paper's recipe trains for so many times our time to its score; 0 leaves it out",
    )
    given = parser.parse_args()
    for name in set(given.parts) - PARTS.keys():
        parser.error(f"there is no part {name!r}")
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    for name in given.parts or PARTS:
        print(f"\n{name}", flush=True)
        PARTS[name](given.cap) if name in RACES else PARTS[name]()
