"""Run the fault harness. It exits with 1 if any promise was broken.

    python benchmarks/fleet_faults.py [--seed 1] [--jobs 2000] [--faults 100]
                                      [--sqlite] [--unfenced]

`--sqlite` puts the workers on one SQLite file, and leaves out the faults that need PostgreSQL.
`--unfenced` takes the token check out of the workers, to show that the harness can fail.
"""

import argparse
import sys
from pathlib import Path
from tempfile import mkdtemp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.faults import run_harness

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name, default in {"--seed": 1, "--jobs": 2000, "--faults": 100}.items():
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--unfenced", action="store_false", dest="fenced")
    folder = Path(mkdtemp(prefix="fleet-faults-"))
    print(f"the workers' logs are in {folder}")
    verdict = run_harness(folder, **vars(parser.parse_args()), say=print)
    print(f"{verdict.faults.total()} faults: {dict(verdict.faults)}")
    print(
        f"{verdict.jobs:,} jobs done; {verdict.retried_segments} of {verdict.segments:,} segments "
        f"took another attempt, and none more than {verdict.most_attempts}"
    )
    sys.exit(f"broken: {verdict.breaches}" if verdict.breaches else 0)
