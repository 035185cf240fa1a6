import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.cluster import ENGINES
from tests.chaos.storm import storm
from tests.support.galera import missing_packages
from tests.support.mariadb import program

parser = argparse.ArgumentParser(description="Run workers and servers under faults, and check every promise.")
parser.add_argument("--engine", choices=ENGINES, action="append")
parser.add_argument("--faults", type=int, default=500, help="on each engine")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", nargs="+", metavar="KIND", help="of fault, named as in the report")
options = parser.parse_args()
engines = options.engine or ENGINES

lacking = {"mariadb": [] if program("mariadbd") else ["mariadb-server"], "galera": missing_packages()}
for engine in reversed(engines):
    if packages := lacking.get(engine):
        parser.error(
            f"{engine} needs `apt-get install {' '.join(packages)}`. Or choose others with --engine."
        )

broken = False
for engine in engines:
    folder = Path(tempfile.mkdtemp(prefix="hawkins-chaos-"))
    verdict = storm(engine, folder, faults=options.faults, seed=options.seed, only=options.only)
    print(f"{engine}: " + ", ".join(f"{count} {kind}" for kind, count in sorted(verdict.faults.items())))
    runs, fragments = len(verdict.told.runs), len(verdict.told.fragments)
    print(f"  {runs} runs, {fragments} fragments, {len(verdict.violations)} violations")
    if verdict.violations:
        broken = True
        print(*verdict.violations[:30], f"The logs and the trace are in {folder}", sep="\n")
    else:
        shutil.rmtree(folder)
sys.exit(broken)
