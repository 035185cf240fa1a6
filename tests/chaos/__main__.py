import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.chaos.storm import storm

parser = argparse.ArgumentParser(description="Run workers and servers under faults, and check every promise.")
parser.add_argument("--engine", choices=["sqlite", "mariadb"], action="append")
parser.add_argument("--faults", type=int, default=500, help="on each engine")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

broken = False
for engine in options.engine or ["sqlite", "mariadb"]:
    folder = Path(tempfile.mkdtemp(prefix="hawkins-chaos-"))
    verdict = storm(engine, folder, faults=options.faults, seed=options.seed)
    print(f"{engine}: " + ", ".join(f"{count} {kind}" for kind, count in sorted(verdict.faults.items())))
    runs, fragments = len(verdict.told.runs), len(verdict.told.fragments)
    print(f"  {runs} runs, {fragments} fragments, {len(verdict.violations)} violations")
    if verdict.violations:
        broken = True
        print(*verdict.violations[:30], f"The log and the trace are in {folder}", sep="\n")
    else:
        shutil.rmtree(folder)
sys.exit(broken)
