"""What was on record for a row's key at the row's time. Events at that very time count."""

import numpy as np
import pandas as pd

ALL_TIME = "36500D"


class Timeline:
    """Events as each of `rows` sees them. An event is seen from the moment in its `clock`."""

    def __init__(self, events, rows, keys, clock="time"):
        self.events = events.dropna(subset=clock).sort_values(clock, kind="stable")
        self.events = self.events.reset_index(drop=True)
        self._rows, self._keys, self._clock = rows, list(keys), clock

    def by_key(self, values):
        return values.groupby([self.events[key] for key in self._keys] or np.zeros(len(values)))

    def latest(self, values, ago="0s"):
        """Of `values`, one for each event, those of each row's last event; blank if it has none."""
        moments = self.events[self._clock]
        offered = self.events[self._keys].assign(moment=moments, place=self.events.index)
        until = (self._rows.time - pd.Timedelta(ago)).astype(moments.dtype)
        wanted = self._rows[self._keys].assign(moment=until)
        places = pd.merge_asof(wanted, offered, on="moment", by=self._keys or None).place
        return values.reindex(places.fillna(-1).astype(int)).set_axis(self._rows.index)

    def totals(self, columns, spans):
        """For each span: the span, the number of events in it, and the sums of `columns`."""
        amounts = self.events[columns].astype(float).fillna(0).assign(_events=1.0)
        running = self.by_key(amounts).cumsum()
        so_far = self.latest(running).fillna(0)
        for span in spans:
            within = so_far - self.latest(running, span).fillna(0)
            yield span, within["_events"], within[columns]


def days_since(moments, rows):
    return (rows.time - moments).dt.days


def event_features(rows, events, spans):
    """An entity's days since its last and first events, last numbers, and totals and means."""
    timeline = Timeline(events, rows, ["entity"])
    times = timeline.events.time
    numbers = list(events.drop(columns="entity").select_dtypes("number"))
    ends = pd.DataFrame({"last": times, "first": timeline.by_key(times).transform("first")})
    parts = [
        timeline.latest(ends).apply(days_since, rows=rows).add_prefix("days_since_"),
        timeline.latest(timeline.events[numbers].astype(float)).add_prefix("last_"),
    ]
    for span, count, sums in timeline.totals(numbers, spans):
        means = sums.div(count, axis=0)
        parts += [count.rename(f"events_{span}")]
        parts += [sums.add_suffix(f"_sum_{span}"), means.add_suffix(f"_mean_{span}")]
    return pd.concat(parts, axis=1)
