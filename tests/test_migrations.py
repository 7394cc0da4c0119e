"""What users stored goes on as it did, and what is stored cannot change unnoticed."""

import ast
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import stored_state
from make_fixtures import FIXTURES, stored_names

import driftwise
from driftwise._compiled.state import State
from driftwise._learners.baselines import Majority
from driftwise._storage import migrations, model_file
from driftwise._storage.layout import Saved

USED = sorted(path.parent for path in FIXTURES.glob("v*/used/*/model.dw"))
# Another kind of processor rounds differently, and some experts magnify that.
TOLERANCE = 2e-3
RISK_FIGURES = {"risk", "set", "lower", "upper"}


def short_name(folder):
    return str(folder.relative_to(FIXTURES))


@pytest.mark.parametrize("folder", USED, ids=short_name)
def test_a_used_model_predicts_what_it_did_and_goes_on_learning(folder, tmp_path):
    result = driftwise.evaluate(
        folder / "next.csv.gz", resume=folder / "model.dw", predictions=tmp_path / "said.csv"
    )
    said, then = pd.read_csv(tmp_path / "said.csv"), pd.read_csv(folder / "said.csv.gz")
    # Later releases may sharpen the risk figures, which must still be there and of the same size.
    assert said.risk.mean() == pytest.approx(then.risk.mean(), rel=0.35)
    then = then.drop(columns=list(RISK_FIGURES), errors="ignore")
    pd.testing.assert_frame_equal(said[then.columns], then, rtol=TOLERANCE, atol=TOLERANCE)
    now, stored = result.to_dict(), json.loads((folder / "result.json").read_text())
    for key in ("rows", "pending", "columns"):
        assert now[key] == stored[key]
    for model, stored_model in zip(now["models"], stored["models"], strict=True):
        for key in {"scored", "error", "log_loss", "auc"} & stored_model.keys():
            assert model[key] == pytest.approx(stored_model[key], rel=TOLERANCE)
    driftwise.save(result.model, tmp_path / "again.dw")
    assert stored_state(driftwise.load(tmp_path / "again.dw")) == stored_state(result.model)


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("v*/used/stream")), ids=short_name)
def test_a_killed_stream_answers_as_it_did(folder, tmp_path):
    stored = json.loads((folder / "next.json").read_text())
    state, answers = shutil.copytree(folder / "state", tmp_path / "state"), []
    for events in (stored["events"][:100], stored["events"][100:]):
        with driftwise.Stream(state, model="auto", time="departs") as stream:
            answers += stream.process_many(events)
    for answer, then in zip(answers, stored["answers"], strict=True):
        assert answer.keys() >= then.keys()
        for key in then.keys() - RISK_FIGURES:
            assert answer[key] == pytest.approx(then[key], abs=TOLERANCE)


def test_the_stored_names_and_types_are_those_of_this_version():
    """If this fails, add a migration, and then run make_fixtures.py for the new version."""
    listed = (FIXTURES / f"v{migrations.VERSION}" / "names.txt").read_text().splitlines()
    assert stored_names() == listed


def test_a_field_is_added_with_a_migration_of_a_few_lines(tmp_path, monkeypatch):
    model = driftwise.Classifier("majority")
    model.learn_many([{"a": 1}] * 3, ["a", "b", "b"])
    driftwise.save(model, tmp_path / "old.dw")

    added = {"rows": np.zeros((), np.int64), "extra": np.full(3, 7.0)}
    monkeypatch.setattr(Majority, "own_arrays", lambda own: State.own_arrays(own) | added)
    with pytest.raises(driftwise.InputError, match=r"learner\.rows"):
        driftwise.load(tmp_path / "old.dw")

    def migration(saved):
        *engines, ledger = saved.arrays
        arrays = [old | {"learner.rows": old["learned"], "learner.extra": None} for old in engines]
        return Saved(saved.manifest, [*arrays, ledger])

    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, migration])
    monkeypatch.setattr(model_file, "VERSION", migrations.VERSION + 1)
    assert driftwise.load(tmp_path / "old.dw").predict_one({}) == "b"
    assert (added["rows"], added["extra"].tolist()) == (3, [7, 7, 7])


def test_migrations_import_no_learner():
    tree = ast.parse(Path(migrations.__file__).read_text())
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if "driftwise" in name} == {"driftwise._storage.layout"}


def test_an_older_model_takes_the_new_revision_as_a_challenger(tmp_path):
    folder, path = FIXTURES / "v2" / "used" / "auto", tmp_path / "model.dw"
    options = {"resume": folder / "model.dw", "model": ["auto", "auto:revision=2"], "save": path}
    result = driftwise.evaluate(folder / "next.csv.gz", **options)
    assert [one["name"] for one in result.to_dict()["challengers"]] == ["auto:revision=2"]
    driftwise.promote(path, model="auto:revision=2")
    assert driftwise.load(path)._models.specs[0].options.revision == 2
