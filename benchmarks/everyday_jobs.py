"""The practitioner on one of the six everyday jobs: everyday_jobs.py JOB.parquet"""

import numpy as np
from common import JOBS, WORK
from practitioners import jobs
from practitioners.everyday import RECIPES


def practitioners_predictions(name):
    """They are kept between runs."""
    if not (path := WORK / f"{name}-practitioner.npy").exists():
        np.save(path, jobs.predictions(*jobs.read(JOBS / f"{name}.parquet"), RECIPES[name]))
    return np.load(path)


if __name__ == "__main__":
    jobs.report(RECIPES)
