#!/usr/bin/env python3
"""Reruns the papers' examples through the built programs, and writes their tables and figures."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from papers.study import Study
from support.programs import BIN, Lab

PAPERS = ["esn-irl", "neural-h2"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PAPERS)
    parser.add_argument("--out", type=Path, default=BIN.parent / "papers")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Lab(scratch) as lab:
        study = Study(lab, args.out)
        for paper in [args.only] if args.only else PAPERS:
            importlib.import_module("papers." + paper.replace("-", "_")).run(study)
            study.save(paper)
    print(f"The tables and figures are in {args.out}.")


if __name__ == "__main__":
    main()
