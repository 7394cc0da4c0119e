"""The options of `amrc`."""

from dataclasses import dataclass
from typing import Any

from driftwise._base.errors import InputError
from driftwise._config.model_options import ModelOptions, option


@dataclass(frozen=True)
class AMRCOptions(ModelOptions):
    rule: str = option("deterministic", str, "how a label is chosen", "deterministic", "randomized")
    order: int | None = option(
        None, int, "derivatives tracked: 1, or 0 if unidimensional", bounds="[0, 2]"
    )
    tracking: str | None = option(
        None, str, "its rates: learned, or published if unidimensional", "learned", "published"
    )
    features: str = option("linear", str, "the feature map", "linear", "fourier", "learned")
    unidimensional: bool = option(False, bool, "one gain for all components")
    projections: int = option(200, int, "random Fourier projections", bounds="[1, 4096]")
    pool: int = option(50, int, "past instances in the minimax problem", bounds="[2, 4096]")
    steps: int = option(20, int, "solver steps a row", bounds="[1, 1e5]")
    label_history: bool = option(True, bool, "with features=learned, as for auto")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unidimensional and self.order:
            raise InputError("unidimensional=true tracks no derivatives: leave out order")
        if self.learns_map and self.tracking == "published":
            raise InputError("features=learned also learns its rates: leave out tracking")
        if not (self.learns_map or self.label_history):
            raise InputError("label_history is for features=learned: the other maps use none")

    @property
    def learns_map(self) -> bool:
        return self.features == "learned"

    @property
    def history(self) -> bool:
        """The history stage asks this of the model that it serves."""
        return self.learns_map

    @property
    def derivatives(self) -> int:
        return int(not self.unidimensional) if self.order is None else self.order

    @property
    def tracker(self) -> str:
        is_published = self.unidimensional and not self.learns_map
        return self.tracking or ("published" if is_published else "learned")

    def meaning(self) -> dict[str, Any]:
        projections = self.projections if self.features == "fourier" else 0
        resolved = {"order": self.derivatives, "tracking": self.tracker, "projections": projections}
        if self.learns_map:  # its problem is solved exactly
            resolved |= {"pool": 0, "steps": 0}
        return super().meaning() | resolved
