"""From format 3, which could hold models that read and learned as formats 1 and 2 did."""

import copy
import itertools
import re
from typing import Any

import numpy as np

from driftwise._storage.layout import Arrays, Saved
from driftwise._storage.migrations.to_4_related import with_known_times
from driftwise._storage.migrations.to_4_timelines import with_timelines
from driftwise._storage.migrations.to_4_windows import with_experts

_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|.*[a-z]{3}.*[ ,-]\d{4})([T ,].*)?"
)
_READING = {
    1: "free text is now read by its words, True and 1 are one class, and NA in a frame is a value",
    2: "a label time with no zone is now on its row's clock, and PST-0800 lies west of Greenwich",
}
_FAMILIES_OF_1 = "linear+statistics+kalman+neighbours+trees"
_STACKED, _TEXT_INPUTS = 4, 5  # the boosted trees' first inputs, and those that now follow them
_NEW_LAG, _LAG_PLACES = 38, 3  # where the lag of 8 days came into the grid of features
_BOOSTER = re.compile(r"(learner\.refiners\.\w+)\.fit_width")
_OVERLAP, _MOST_PRECISION = 30.0, 12.0  # of the words' weights
_MEDIAN_LABELS = 1001
_RENAMED = {
    "is_quantity": "is_regression",
    "refiners": "stages",
    "wild_beyond": "outlier_beyond",
    "wild_cells": "outlying_cells",
    "wild_targets": "outlying_targets",
}


def _read_as_today(manifest: dict[str, Any], version: int) -> None:
    """Where an option gives the reading that the model has learned from, it is set."""
    roles = manifest["roles"]
    if version == 1 and roles["time"]:
        roles["timezone"] = roles["timezone"] or "UTC"
        # It has learned without the month, and would overshoot at an input that begins so late.
        manifest["left_out"] = [f"month of {roles['time']}"]
    for column in manifest["columns"]:
        texts = [text for _, text in column["texts"]]
        if 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts):
            column["is_category"] |= column["name"] not in manifest["text_columns"]
    changes = "; ".join(words for last, words in _READING.items() if version <= last)
    manifest["upgrade_warnings"] = [
        f"this model comes from format {version}, and some cells are read differently: {changes}"
    ]


def _with_text_inputs(arrays: dict[str, Any], booster: str) -> None:
    """The trees stay as they are, and the inputs that they test move along."""
    places = [_STACKED] * _TEXT_INPUTS
    inputs, features, gains, width = (
        f"{booster}.{name}"
        for name in ("examples.inputs", "forest.features", "forest.gains", "fit_width")
    )
    arrays[inputs] = np.insert(arrays[inputs], places, np.nan, axis=1)
    moves = (arrays[features] >= _STACKED).astype(np.int32)
    arrays[features] = arrays[features] + _TEXT_INPUTS * moves
    if arrays.get(gains) is not None and len(arrays[gains]):
        arrays[gains] = np.insert(arrays[gains], places, 0.0)
    if arrays[width]:
        arrays[width] = np.array(arrays[width] + _TEXT_INPUTS)


def _from_revision_1(arrays: dict[str, Any]) -> None:
    for name in list(arrays):
        if name.endswith(".refits_a_window"):
            arrays[name] = None
        elif booster := _BOOSTER.fullmatch(name):
            _with_text_inputs(arrays, booster[1])
    # AdaGrad's summed squares of gradients estimate the curvature, of which a precision is made.
    if (words := arrays.get("learner.refiners.words.table")) is not None:
        precisions = np.minimum(_OVERLAP * words[:, 1], _MOST_PRECISION)
        arrays["learner.refiners.words.table"] = np.column_stack([words[:, 0], precisions])


def _start_bound(arrays: dict[str, Any]) -> None:
    """A monitor's earlier rows count as uncertified, so that each may have been a mistake."""
    rows, blind = arrays["scores.timeline.rows"], arrays["scores.timeline.blind"]
    arrays["scores.timeline.mistake_bound"] = rows if blind is None else rows - blind
    arrays["learner.bound_factor"] = arrays["scores.minimax.factor"] = None


def _start_median(arrays: dict[str, Any]) -> None:
    """The baseline kept no targets, so their centre stands for them."""
    if arrays["learned"] and not arrays.get("learner.median.count"):
        values = np.pad(arrays["targets.centres"][:1], (0, _MEDIAN_LABELS - 1))
        arrays |= {"learner.median.latest": values, "learner.median.ordered": values}
        arrays["learner.median.count"] = np.ones((), np.int64)


def _engine(old: Arrays, model: dict[str, Any], is_quantity: bool) -> Arrays:
    arrays: dict[str, Any] = dict(old)
    arrays.pop("peaks.are_learned", None)
    arrays["sample"] = arrays["digest"] = arrays["pending.forecasts.group"] = None
    arrays["alerts.dry_counts"] = arrays["alerts.dry_exposure"] = None
    if not arrays.pop("learner.keeps_inputs", True):
        arrays["learner.pool_inputs"] = None
    if (blocks := arrays.get("watch.inputs.blocks")) is not None:
        arrays["watch.inputs.blocks"] = blocks[:, 2:]
    if "learner.refiners.guard.median" in arrays:
        arrays |= {
            f"learner.refiners.guard.{one}": None for one in ("zero_share", "mean_shortfall")
        }
    for name in old:
        if name.endswith(".forest.roots"):
            arrays |= {name.removesuffix("roots") + one: None for one in ("terms", "categories")}
        elif name.endswith(".plan.seasons"):
            plan = name.removesuffix("seasons")
            arrays[plan + "cell_degrees"] = None
            if (places := old[plan + "places"]) is not None:
                arrays[plan + "places"] = np.where(places < _NEW_LAG, places, places + _LAG_PLACES)
    if "learner.refiners.totals.weight" in arrays:
        arrays |= {f"learner.refiners.totals.{one}": None for one in ("segments", "blend")}
    if model["options"].get("revision") == 1:
        _from_revision_1(arrays)
    if not (model["options"].get("has_bound", True) or is_quantity):
        _start_bound(arrays)
    if model["name"] == "majority" and is_quantity:
        _start_median(arrays)
    return with_experts(arrays, model)


def _drop_old_options(models: list[dict[str, Any]], version: int) -> None:
    """A title keeps its revision only if nothing else tells it from another."""
    for model in models:
        options, title = model["options"], model["title"]
        options.pop("has_bound", None)
        options.pop("revision", None)
        if version == 1 and model["name"] in ("auto", "fast") and not options["history"]:
            options["history"] = not re.search(r"\bhistory\s*=", title)
            if options["families"] == _FAMILIES_OF_1 and "families" not in title:
                options["families"] += "+boosting"
        shorter = re.sub(r"\s*revision\s*=\s*\d\s*,?", "", title).rstrip(":, ")
        if "revision" in title and all(shorter != other["title"] for other in models):
            model["title"] = shorter


def _new_name(name: str) -> str:
    return ".".join(_RENAMED.get(part, part) for part in name.split("."))


def migrate(saved: Saved) -> Saved:
    manifest, (*engines, shared) = copy.deepcopy(saved.manifest), saved.arrays
    version, is_quantity = manifest.pop("reads_as_version"), manifest["choice"]["task"] == "regress"
    models = itertools.cycle(manifest["models"])
    engines = [_engine(arrays, next(models), is_quantity) for arrays in engines]
    is_keyed = bool(manifest["roles"]["by"])
    engines = [with_timelines(dict(arrays), is_keyed, manifest["rows"]) for arrays in engines]
    engines = [{_new_name(name): one for name, one in arrays.items()} for arrays in engines]
    _drop_old_options(manifest["models"], version)
    manifest["last_row_of_old_ids"] = manifest["rows"] if version < 3 else 0
    manifest |= {"kind": "model", "left_out": [], "soundness": None}
    manifest |= {"groups": {}, "group_numbers": 0}
    manifest["audit"] = {"leaks": [], "labels": {}}
    if version < 3:
        _read_as_today(manifest, version)
    return Saved(manifest, [*engines, with_known_times(manifest, shared)])
