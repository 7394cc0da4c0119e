"""The audit of leaks: what it finds in real databases, whom it accuses, and what it costs."""

import subprocess
import time
from contextlib import ExitStack
from unittest import mock

import pandas as pd
from common import JOBS, SUITE, WORK, peer_python, publish, stream
from practitioners import databases, measures
from practitioners import related as related_tables

import driftwise
from driftwise._jobs import leak_check
from driftwise._results import findings

# Each table as it is stored: its query, its time, and the columns that were overwritten later.
POSTS = "answer_count comment_count favorite_count score view_count accepted_answer_id"
RESULTS = "driver_id entity, constructor_id, grid, position_order, points, laps, status_id, date"
TABLES = {
    "users": {
        "users": (
            "user_id entity, *",
            None,
            "down_votes last_access_date reputation up_votes views",
        ),
        "posts": ("owner_user_id entity, *", "creation_date", POSTS),
        "comments": ("user_id entity, *", "creation_date", "score"),
        "badges": ("user_id entity, *", "date", ""),
    },
    "enrolments": {
        "enrolments": ("enrolment_id entity, *", None, "final_result"),
        "submissions": ("enrolment_id entity, *", "submitted", ""),
    },
    "drivers": {
        "drivers": ("driver_id entity, *", None, "number code"),
        "results": (RESULTS, "date", ""),
        "qualifying": ("driver_id entity, *", "date", ""),
        "standings": ("driver_id entity, *", "date", ""),
    },
}
STATSMODELS = (
    "anes96 ccard cpunish engel fair fertility grunfeld modechoice randhie scotland star98 "
    "strikes heart cancer macrodata"
)
EXPORT = """
import sys, statsmodels.api as sm
for name in sys.argv[2:]:
    data = getattr(sm.datasets, name).load_pandas()
    if hasattr(data, "endog") and len(data.data) >= 50:
        target = data.endog if data.endog.ndim == 1 else data.endog.iloc[:, 0]
        inputs = data.exog if data.exog.ndim > 1 else data.exog.to_frame()
        inputs.assign(target=target).to_csv(f"{sys.argv[1]}/{name}.csv", index=False)
"""
RIVER = (
    "Bananas ChickWeights Phishing ImageSegments SP500Stocks TrumpApproval WaterFlow Shuttle "
    "SolarFlare Yeast"
)


def audited(data, **options):
    """The result, and the audit's share of the run's time."""
    spent = []

    def timed(work):
        def run(*arguments):
            started = time.process_time()
            outcome = work(*arguments)
            spent.append(time.process_time() - started)
            return outcome

        return run

    parts = [(leak_check, f"audit_{one}") for one in ("first_rows", "last_rows", "related")]
    with ExitStack() as stack:
        for module, name in [*parts, (findings, "standing_leaks")]:
            stack.enter_context(mock.patch.object(module, name, timed(getattr(module, name))))
        result = timed(lambda: driftwise.evaluate(data, "target", threads=1, **options))()
    return result, sum(spent[:-1]) / (spent[-1] - sum(spent[:-1]))


def named(result):
    leaks = result.to_dict()["leaks"]
    return ", ".join(f"{one['column']} ({one['gain']:.0%}, {one['action']})" for one in leaks)


def answer(question, rows, keeps_leaks, trusts=False):
    database, related, trusted = question.database, [], []
    for name, (columns, moment, leaking) in TABLES[database.table].items():
        table = database.select(columns, name)
        table = table.drop(columns=[database.key, "owner_user_id"], errors="ignore")
        table = table if keeps_leaks else table.drop(columns=leaking.split())
        trusted += [f"{name}.{one}" for one in table if trusts or not keeps_leaks]
        related.append(
            {"data": table, "name": name, "on": database.key, "key": "entity", "time": moment}
        )
    estimate = "mean" if question.estimate == "mean" else None
    options = {"time": "time", "label_time": "known", "estimate": estimate, "predictions": True}
    result, share = audited(rows, related=related, trust=trusted, **options)
    said = result.predictions["p_yes" if question.estimate == "chance" else "prediction"]
    return measures.loss(question.score(rows, said)), result, share


def leaks_in_databases(names=()):
    lines = []
    for name in names or databases.QUESTIONS:
        question = databases.QUESTIONS[name]
        rows = question.rows()
        clean, trusted = answer(question, rows, False)[0], answer(question, rows, True, True)[0]
        loss, result, share = answer(question, rows, True)
        figures = [f"{clean:.4g}", f"{trusted / clean:.3f}", f"{loss / clean:.3f}"]
        lines.append([name, *figures, named(result) or "nothing", f"{share:.0%}"])
    header = ["question", "loss without the leaking columns", "with them, trusted", "by default"]
    publish("leaks-databases", [*header, "the audit names", "its time"], lines)


def other_tables():
    from river import datasets as river
    from sklearn import datasets as sklearn

    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        yield (
            name,
            getattr(sklearn, f"load_{name}")(as_frame=True).frame.sample(frac=1, random_state=0),
        )
    for name in filter(lambda one: hasattr(river, one), RIVER.split()):
        pairs = list(getattr(river, name)())
        targets = [next(iter(y.values())) if isinstance(y, dict) else y for _, y in pairs]
        yield name, pd.DataFrame([x for x, _ in pairs]).assign(target=targets)
    (folder := WORK / "statsmodels-tables").mkdir(exist_ok=True)
    subprocess.run(
        [peer_python("statsmodels"), "-c", EXPORT, folder, *STATSMODELS.split()], check=True
    )
    yield from ((path.stem, path) for path in sorted(folder.glob("*.csv")))


def related_questions():
    for question in map(related_tables.Question, related_tables.QUESTIONS):
        related = [
            {"data": one, "name": name, "on": "entity", "time": "time" if "time" in one else None}
            for name, one in question.tables.items()
        ]
        options = {"related": related, "time": "time", "label_time": "known"}
        yield question.name, question.seen, options


def false_accusations():
    late = {"time": "time", "label_time": "known"}
    groups = {
        "the jobs": [(path.stem, path, late) for path in sorted(JOBS.glob("*.parquet"))],
        "the streams": [(name, stream(name), {"task": "classify"}) for name in SUITE],
        "the related questions": list(related_questions()),
        "other real tables": [(name, table, {}) for name, table in other_tables()],
    }
    audited(stream("german"))  # loads the compiled code
    lines = []
    for title, tables in groups.items():
        runs = {name: audited(data, **options) for name, data, options in tables}
        accused = [
            f"{name}: {named(result)}" for name, (result, _) in runs.items() if named(result)
        ]
        columns = sum(len(result.to_dict()["columns"]) for result, _ in runs.values())
        shares = pd.Series([share for _, share in runs.values()])
        times = f"{shares.median():.1%}, {shares.max():.1%}"
        lines.append([title, len(runs), f"{columns:,}", "; ".join(accused) or "none", times])
    header = ["", "tables", "inputs", "accused", "the audit's time: median, most"]
    publish("leaks-accusations", header, lines)


PARTS = [leaks_in_databases, false_accusations]
