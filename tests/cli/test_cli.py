import io
import json
import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import DEMO, cli, cli_json, messy_frame, timeless

import driftwise
from driftwise._cli import app

FLIGHTS = ["--target", "late", "--time", "departs", "--label-time", "lands"]


def test_the_main_job(tmp_path):
    summary = cli_json(
        "evaluate",
        DEMO,
        *FLIGHTS,
        "--model",
        "amrc",
        "--model",
        "fast",
        "--predictions",
        tmp_path / "out.csv",
    )
    assert [entry["name"] for entry in summary["models"]] == [
        "amrc",
        "fast",
        "majority",
        "no-change",
    ]
    assert summary["models"][0].keys() >= {
        "scored",
        "error",
        "log_loss",
        "auc",
        "mean_risk",
        "seconds",
    }
    rows = pd.read_csv(tmp_path / "out.csv")
    assert list(rows) == [
        "row",
        "prediction",
        "actual",
        "risk",
        "p_no",
        "p_yes",
        "minimax_risk",
        "set",
        "model_version",
    ]
    assert rows.row.tolist() == list(range(1, summary["rows"] + 1))
    labelled = rows.dropna(subset=["actual", "prediction"])
    assert (labelled.prediction != labelled.actual).mean() == pytest.approx(
        summary["models"][0]["error"]
    )


def test_save_resume_and_predict(tmp_path):
    frame, model = messy_frame(), tmp_path / "model.dw"
    options = ["--target", "y", "--model", "fast", "--delay", "20"]
    whole = cli_json("evaluate", "-", *options, input=frame.to_csv(index=False))
    assert (
        "Task: classify y"
        in cli(
            "evaluate", "-", *options, "--save", model, input=frame[:250].to_csv(index=False)
        ).stdout
    )
    resumed = cli_json(
        "evaluate", "-", "--resume", model, "--save", model, input=frame[250:].to_csv(index=False)
    )
    assert timeless(resumed) == timeless(whole)
    before, probe = model.read_bytes(), frame[:20].drop(columns="y")
    scored = pd.read_csv(
        io.StringIO(
            cli("predict", model, "-", input=probe[probe.columns[::-1]].to_csv(index=False)).stdout
        )
    )
    assert scored.p_yes.tolist() == pytest.approx(
        driftwise.load(model).predict_proba_many(probe)["yes"].tolist()
    )
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["evaluate", DEMO, "--target", "lat"],
            "flights.csv.gz: there is no column 'lat'. Did you mean 'late'?",
        ),
        (["evaluate", DEMO, "--target", "late", "--model", "amcr"], "Did you mean 'amrc'?"),
        (["evaluate", DEMO, "--target", "late", "--model", "amrc:ordr=1"], "Did you mean 'order'?"),
        (["evaluate", DEMO, "--target", "late", "--predictions", DEMO], "would overwrite"),
        (["evaluate", DEMO, "--target", "late", "--coverage", "90"], "between 0 and 1"),
        (["evaluate", DEMO, "--targt", "late"], "--target"),
        (["evaluate", DEMO, "--target", "late", "--target", "lands"], "more than once"),
        (["evaluate", DEMO], "--target"),
        (["evaluate"], "Missing argument"),
        (["predict", DEMO, DEMO], "not a driftwise model file"),
        (["simulate", "abrup"], "Did you mean 'abrupt'?"),
    ],
)
def test_bad_input_ends_with_status_2(arguments, message, cli_in_process):
    output = cli_in_process(*arguments, status=2)
    assert message in output.err
    assert output.out == ""


def test_options_that_may_be_repeated(tmp_path, cli_in_process):
    rows = (f"2024-03-01,{hour}:30,{hour % 2},NA,{hour or -1}\n" for hour in range(12))
    (tmp_path / "t.csv").write_text("day,clock,till,land,y\n" + "".join(rows))
    options = "--time day --time clock --by land --by till --missing -1 --not-missing NA"
    output = cli_in_process(
        "evaluate",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--model",
        "fast",
        "--json",
        *options.split(),
    )
    summary = json.loads(output.out)
    assert [entry["key"] for entry in summary["keys"]] == ["NA|0", "NA|1"]
    assert (summary["models"][0]["scored"], summary["warnings"]) == (11, [])


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from driftwise._cli.app import app_for; "
        "app_for()(['--help'], standalone_mode=False); "
        "print(sorted({'numba', 'numpy', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.endswith("[]\n")


@pytest.mark.parametrize(
    "command", [one.callback.__name__ for one in app.app_for().registered_commands]
)
def test_every_command_has_help(command, cli_in_process):
    assert f"driftwise {command}" in cli_in_process(command, "--help").out


def test_a_later_run_compiles_nothing():
    arguments = ("evaluate", "-", "--target", "y", "--model", "fast")
    cli(*arguments, input="x,y\n1,a\n2,b\n")
    assert cli(*arguments, input="x,y\n1,a\n2,b\n").stderr == ""


def test_models_lists_every_model_with_its_options(cli_in_process):
    listing = cli_in_process("models").out
    for words in ("auto:", "no-change:", "rule=deterministic", "label_history=true", "[0, 1)"):
        assert words in listing


def test_simulate_writes_a_stream_or_measures_models(tmp_path, cli_in_process):
    stream = cli_in_process("simulate", "abrupt", "--rows", 50).out
    assert len(pd.read_csv(io.StringIO(stream))) == 50
    summary = cli_json(
        "simulate",
        "jumps",
        "--model",
        "window:hypothesis=stump",
        "--model",
        "majority",
        "--plot",
        tmp_path / "plot.png",
    )
    assert summary["models"][0]["excess_risk"] < summary["models"][1]["excess_risk"] / 5
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_after_warm_nothing_is_left_to_compile(tmp_path):
    assert "compiled code is in" in cli("warm").stderr
    events = '{"id": 1, "x": {"a": 1}}\n{"id": 2, "x": {"a": 2}}\n{"id": 2, "y": 3.5}\n'
    options = ["--task", "regress", "--max-pending", "1", "--save", tmp_path / "model.dw"]
    assert "compiling" not in cli("stream", "--state", tmp_path, *options, input=events).stderr
    nowhere = os.environ | {"DRIFTWISE_CACHE": "/dev/null/nowhere"}
    assert "DRIFTWISE_CACHE" in cli("warm", status=2, env=nowhere).stderr


def test_numba_disable_jit_is_refused():
    done = cli("models", status=2, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "NUMBA_DISABLE_JIT" in done.stderr
    assert done.stdout == ""


def test_a_command_does_without_pandas_until_a_column_needs_it(tmp_path):
    frame = pd.DataFrame(
        {"month": pd.period_range("2020-01", periods=40, freq="M"), "y": range(40)}
    )
    frame.assign(band=pd.interval_range(0, 40)).to_parquet(tmp_path / "periods.parquet")
    frame.to_csv(tmp_path / "plain.csv", index=False)
    clock = pa.array(range(1, 41), pa.time64("ns"))
    table = pa.table({"month": range(40), "y": range(40), "clock": clock})
    pyarrow.parquet.write_table(table, tmp_path / "times.parquet")
    code = (
        "import atexit, sys; atexit.register(lambda: print('pandas' in sys.modules)); "
        "from driftwise._cli.app import main; main()"
    )
    for name, is_imported in {
        "plain.csv": False,
        "times.parquet": False,
        "periods.parquet": True,
    }.items():
        command = ["evaluate", tmp_path / name, "--target", "y", "--time", "month"]
        done = subprocess.run(
            [sys.executable, "-c", code, *command], capture_output=True, text=True
        )
        assert done.returncode == 0 and "40 rows" in done.stdout
        assert done.stdout.split()[-1] == str(is_imported)
