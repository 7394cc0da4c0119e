"""`driftwise.forecast`: read the tables, forecast their panel, and put the result together."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from driftwise._base.errors import InputError
from driftwise._base.files import check_writable
from driftwise._compiled.state import Longs
from driftwise._config.settings import settings_for, takes_options
from driftwise._report.tables import write_tables
from driftwise._tools.forecast.backtest import Forecasts, forecast_panel
from driftwise._tools.forecast.job import Job, load_job
from driftwise._tools.forecast.result import ForecastResult
from driftwise._tools.forecast.summary import backtest_summary, backtest_warnings

_SHOWN_HORIZONS, _LEAST_SHOWN = 4, 60  # of the history, for a chart beside the forecast


@takes_options("forecast")
def forecast(data: Any, target: str | None, **options: Any) -> ForecastResult:
    """Forecast each series for the steps after the table's last value, with a backtest.

    Parameters
    ----------
    data : path or table
        A file, or a pandas, Polars or Arrow table, with a row for each series and time.
    target : str or None
        The column to forecast.
    {options}

    Returns
    -------
    ForecastResult
        With `predictions`, an Arrow table; `warnings`; and `to_dict()`.

    Examples
    --------
    >>> import driftwise
    >>> months = [f"{year}-{month:02}" for year in range(2020, 2025) for month in range(1, 13)]
    >>> table = {"month": months, "sold": [20 if one.endswith("12") else 10 for one in months]}
    >>> result = driftwise.forecast(table, "sold", time="month", steps=12)
    >>> for row in result.predictions.to_pylist()[-2:]:
    ...     print(row["time"], round(row["prediction"]))
    2025-11-01 10
    2025-12-01 20
    """
    asked = settings_for("forecast", options, target=target)
    run, coverage, seed = asked.run, asked.risk.coverage, asked.choice.seed
    predictions, report, future = run.predictions, run.report, run.future
    if target is None:
        raise InputError("name the column to forecast with `target`")
    if not asked.roles.time:
        raise InputError("name the column of dates, times or step numbers with `time`")
    if run.steps is None:
        raise InputError("say how far ahead to forecast with `steps`")
    path = None if isinstance(predictions, bool) else predictions
    if path not in (None, "-"):
        check_writable(path, data, future)
    if report:
        check_writable(report, data, future, path)
    roles = dataclasses.replace(asked.roles, by=run.series)
    job = load_job(data, future, roles, asked.read, run.steps)
    said = forecast_panel(job.panel, int(job.ahead.max()), coverage, seed)
    coming = np.flatnonzero(np.isnan(said.actual)).reshape(len(job.panel.values), -1)[
        :, job.ahead - 1
    ]
    name = Path(data).name if isinstance(data, str | os.PathLike) else ""
    result = ForecastResult(
        _summary(job, said, coming, coverage), _predictions(job, said, coming), _recent(job), name
    )
    if path is not None:
        write_tables([result.predictions], path)
    if report:
        result.report(report)
    return result


def _summary(job: Job, said: Forecasts, coming: Any, coverage: float) -> dict[str, Any]:
    timeline, steps = job.history.timeline, len(job.ahead)
    backtest = backtest_summary(said, int(job.ahead.max()))
    calibrated = int(said.is_calibrated[coming[0]].sum())
    reach = len(backtest["steps"]) if calibrated == steps else calibrated
    return {
        "target": job.target,
        "rows": len(job.history.rows.numbers),
        "series": len(coming),
        "gaps": job.history.gaps,
        "step": str(timeline.grid),
        "season": job.panel.seasons[0] if job.panel.seasons else None,
        "steps": steps,
        "start": timeline.text_at(timeline.last + job.ahead[0]),
        "end": timeline.text_at(timeline.last + job.ahead[-1]),
        "inputs": [one.name for one in job.panel.inputs],
        "left_out": job.left_out,
        "coverage": coverage,
        "assumption": (
            f"Intervals hold {100 * coverage:g}% of values, on average over the series, if each "
            "step's errors stay like those in the backtest."
            + " That took the inputs as they turned out, so errors in `future` are not allowed for."
            * bool(job.panel.inputs)
        ),
        "backtest": backtest,
        "warnings": job.warnings + backtest_warnings(backtest, reach, coverage),
    }


def _table(job: Job, series: Longs, columns: dict[str, Any]) -> pa.Table:
    return pa.table({name: one.take(series) for name, one in job.names.items()} | columns)


def _predictions(job: Job, said: Forecasts, coming: Any) -> pa.Table:
    series, steps = np.indices(coming.shape).reshape(2, -1)
    columns = {"time": job.history.timeline.column(job.times).take(steps), "step": steps + 1}
    for name in ("prediction", "lower", "upper", "risk"):
        columns[name] = getattr(said, name)[coming.ravel()]
    return _table(job, series, columns)


def _recent(job: Job) -> pa.Table:
    timeline, count = job.history.timeline, max(_SHOWN_HORIZONS * len(job.ahead), _LEAST_SHOWN)
    columns = np.arange(timeline.last + 1)[-count:]
    values = job.panel.values[:, columns]
    series, places = np.nonzero(~np.isnan(values))
    times = timeline.column(timeline.utc_times(columns)).take(places)
    return _table(job, series, {"time": times, "actual": values[series, places]})
