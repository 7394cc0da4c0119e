"""NannyML and Evidently on a deployed model's log, day by day, with their default thresholds."""

import os

import numpy as np
import pandas as pd


def _drill_log(path):
    """With each row's day, and the morning on which that day's labels are all in."""
    log = pd.read_parquet(path)
    start, is_class = log["at"].min().normalize(), pd.api.types.is_integer_dtype(log.y)
    log["day"], log["prediction"] = (log["at"] - start).dt.days, 1 * (log.said >= 0.5)
    log["morning"] = ((log.known - start).dt.days + 1).groupby(log.day).transform("max")
    inputs = list(log.columns[: log.columns.get_loc("id")])
    return log, inputs, is_class


def _first(mornings, first, last):
    return min((int(one) for one in mornings if first <= one <= last), default=None)


def nannyml_alerts(path, reference_days, first, last):
    """The first morning with any alert, and with one for performance on labels."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    log, inputs, is_class = _drill_log(path)
    daily = {"timestamp_column_name": "at", "chunk_period": "D"}
    model = {"y_true": "y", "y_pred": "said", "metrics": ["mae"], "problem_type": "regression"}
    if is_class:
        model |= {
            "y_pred": "prediction",
            "y_pred_proba": "said",
            "metrics": ["roc_auc", "accuracy"],
        }
        model["problem_type"] = "classification_binary"

    def alerted_days(calculator, rows):
        calculator.fit(log[log.day < reference_days].copy())
        rows = rows[rows.day >= first - 1]
        if not len(rows):
            return []
        run = calculator.estimate if isinstance(calculator, nannyml.CBPE) else calculator.calculate
        table = run(rows.copy()).filter(period="analysis").to_df()
        alerts = table.loc[:, [name[-1] == "alert" for name in table.columns]]
        return np.unique(rows.day)[alerts.fillna(False).any(axis=1).to_numpy()]

    unlabelled = [
        nannyml.UnivariateDriftCalculator([*inputs, "said"], **daily),
        nannyml.MissingValuesCalculator(inputs, **daily),
        *([nannyml.CBPE(**model, **daily)] if is_class else []),
    ]
    early = [day + 1 for one in unlabelled for day in alerted_days(one, log)]
    days = alerted_days(nannyml.PerformanceCalculator(**model, **daily), log.dropna(subset="known"))
    late = log.morning[log.day.isin(days)].unique().tolist()
    return _first(early + late, first, last), _first(late, first, last)


def evidently_alerts(path, reference_days, first, last):
    """As for NannyML, by the tests that Evidently makes from the reference."""
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import BinaryClassification, DataDefinition, Dataset, Regression, Report, metrics

    log, inputs, is_class = _drill_log(path)
    task = {"regression": [Regression(target="y", prediction="said")]}
    if is_class:
        task = {"classification": [BinaryClassification(target="y", prediction_probas="said")]}
    numbers = [name for name in [*inputs, "said"] if name != "region"]

    def first_failure(checks, columns, roles, rows, morning_of):
        def dataset(part):
            return Dataset.from_pandas(part[columns], DataDefinition(**roles))

        reference = dataset(log[log.day < reference_days])
        for day, part in rows[rows.day >= first - 1].groupby("day"):
            if part[columns].isna().all().any():  # it stops with an error, which tells the owner
                return [morning_of(day, part)]
            tests = Report(checks, include_tests=True).run(dataset(part), reference).dict()["tests"]
            if any(test["status"] == "FAIL" for test in tests):
                return [morning_of(day, part)]
        return []

    early = first_failure(
        [*(metrics.ValueDrift(column=name) for name in [*numbers, "region"]),
         metrics.DatasetMissingValueCount()],
        [*numbers, "region"], {"numerical_columns": numbers, "categorical_columns": ["region"]},
        log, lambda day, _: day + 1,
    )  # fmt: skip
    late = first_failure(
        [metrics.RocAuc(), metrics.LogLoss()] if is_class else [metrics.MAE()], ["y", "said"], task,
        log.dropna(subset="known"), lambda _, part: part.morning.max(),
    )  # fmt: skip
    return _first(early + late, first, last), _first(late, first, last)
