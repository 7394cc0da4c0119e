"""The splits and the measure of the published forecasting sets."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.parquet
from common import FORECASTS


@dataclass
class ForecastSet:
    """By default the rows marked `test` are forecast in one go, and every step is scored."""

    table: pd.DataFrame
    season: int
    steps: int | None = None
    stride: int | None = None  # steps from one origin to the next
    first_step: int = 1

    @classmethod
    def read(cls, name):
        path = FORECASTS / f"{name}.parquet"
        protocol = json.loads(pyarrow.parquet.read_schema(path).metadata[b"protocol"])
        wanted = protocol.keys() & {"season", "steps", "stride", "first_step"}
        table = pd.read_parquet(path).sort_values(["series", "time"], ignore_index=True)
        return cls(table, **{key: protocol[key] for key in wanted})

    @property
    def known_ahead(self):
        return list(self.table.columns.drop(["series", "time", "target", "test"]))

    def origins(self):
        """For each: the rows before it, the rows to forecast with their `step`, and the steps."""
        rows = self.table.drop(columns="test")
        test_times = np.unique(rows.time[self.table.test])
        steps = self.steps or len(test_times)
        horizons = np.lib.stride_tricks.sliding_window_view(test_times, steps)
        for horizon in horizons[:: self.stride or steps]:
            step_numbers = pd.DataFrame({"time": horizon, "step": np.arange(1, steps + 1)})
            yield rows[rows.time < horizon[0]], rows.merge(step_numbers, on="time"), steps

    def scored_rows(self, past, coming):
        """Those that count, each with its series' mean absolute change over a season as `scale`."""
        changes = past.target - past.groupby("series").target.shift(self.season)
        scales = changes.abs().groupby(past.series).mean()
        rows = coming[coming.target.notna() & (coming.step >= self.first_step)]
        return rows.assign(scale=rows.series.map(scales))


def mase(rows):
    """As in the published tables, series that never changed are left out."""
    errors = (rows.prediction - rows.target).abs() / rows.scale
    return float(errors[rows.scale > 0].mean())
