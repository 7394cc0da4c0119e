"""Featuretools' aggregates at each row's time: featuretools_peer.py OUT ROWS TABLE ...

It runs in an environment of its own, and prints its processor seconds.
"""

import sys
import time
import warnings
from pathlib import Path

import featuretools
import pandas as pd

AGGREGATES = ["count", "sum", "mean", "std", "min", "max", "time_since_last", "time_since_first"]


def entity_set(rows, tables):
    entities = pd.DataFrame({"entity": rows.entity.unique()})
    for table in tables.values():
        entities = entities if "time" in table else entities.merge(table, how="left")
    whole = featuretools.EntitySet().add_dataframe(entities, "entities", index="entity")
    for name, table in tables.items():
        if "time" in table:
            events = table[table.entity.isin(entities.entity)].reset_index(drop=True)
            whole.add_dataframe(events, name, index="event", make_index=True, time_index="time")
            whole.add_relationship("entities", "entity", name, "entity")
    return whole


def main(out, rows, *tables):
    rows = pd.read_parquet(rows)
    tables = {Path(path).stem: pd.read_parquet(path) for path in tables}
    started = time.process_time()
    features, _ = featuretools.dfs(
        entityset=entity_set(rows, tables),
        target_dataframe_name="entities",
        cutoff_time=rows[["entity", "time"]],
        cutoff_time_in_index=True,
        agg_primitives=AGGREGATES,
        trans_primitives=["time_since"],
        max_depth=1,
    )
    features = features.reindex(pd.MultiIndex.from_frame(rows[["entity", "time"]]))
    features = features.reset_index(drop=True).rename(columns=lambda name: "_".join(name.split()))
    numbers = features.select_dtypes("number").astype(float)
    numbers.join(features.select_dtypes("category")).to_parquet(out)
    print(time.process_time() - started)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
