"""Window advice in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from driftwise._report.grids import Grid
from driftwise._report.terminal import table_of


def advice_parts(advice: dict[str, Any]) -> Iterator[RenderableType]:
    def length(value: float | None) -> str:
        if value is None:
            return "all history"
        value, unit = (
            (value * 24, "hours")
            if advice["unit"] == "days" and value < 1
            else (value, advice["unit"])
        )
        return f"{value:,.10g} {unit.removesuffix('s') if value == 1 else unit}"

    def line(choice: dict[str, Any], verdict: str) -> list[str]:
        return [
            length(choice["window"]),
            length(choice["retrain_every"]),
            f"{choice['loss']:.4g} ± {choice['margin']:.2g}",
            f"{choice['behind']:.2g} ± {choice['behind_margin']:.2g}",
            f"{choice['cost']:.3g}" if "cost" in choice else "",
            verdict,
        ]

    chosen, dependence = advice["recommended"], advice["dependence"]
    rows = [
        line(
            choice,
            "recommended"
            if choice == chosen
            else "best"
            if choice == advice["best"]
            else "tied" * choice["tied"],
        )
        for choice in sorted(advice["choices"], key=lambda choice: choice["loss"])
    ]
    rows += [line(choice, "pruned") for choice in advice["pruned"]]
    header = [
        "train on",
        "retrain every",
        advice["loss"].replace("_", " "),
        "behind best",
        "cost",
        "",
    ]
    yield table_of(
        Grid(f"{advice['fits']:,} fits, tested on {advice['scored']:,} rows", header, rows)
    )
    yield Text(
        "Margins are 95%, and allow for dependence. Cost is rows trained on for each row that "
        "arrives."
    )
    ties = sum(choice["tied"] for choice in advice["choices"])
    yield Text(
        f"Train on {'the last ' * bool(chosen['window'])}{length(chosen['window'])}, and retrain "
        f"every {length(chosen['retrain_every'])}. "
        + (
            f"That is the cheapest of {ties} choices that tie for the lowest loss."
            if ties > 1
            else "No other choice ties with it."
        )
    )
    if dependence["reach"]:
        yield Text(
            f"Losses depend on each other up to {dependence['reach']:,} rows apart, so a stride "
            f"of {dependence['stride']:,} gives "
            f"nearly independent rows. About {dependence['rows_per_independent_row']:.3g} rows "
            "carry the evidence of one."
        )
    else:
        yield Text("Losses show no dependence from row to row, so the stride is 1.")
