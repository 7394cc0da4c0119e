"""The options of a simulated stream."""

from dataclasses import dataclass

from driftwise._config.model_options import Options, option


@dataclass(frozen=True)
class ScenarioOptions(Options):
    rows: int = option(8000, int, "the stream's length", bounds="[1, 1e8]")
    seed: int = option(0, int, "the same seed gives the same stream", bounds="[0, 4e9]")
    r: float | None = option(None, float, "rows are β-mixing at this rate", bounds="(0, ∞)")
    noise: float = option(0.1, float, "the chance that a label is flipped", bounds="[0, 0.5)")
    alpha: float = option(0.5, float, "sublinear: drift sums to T^alpha", bounds="[0, 1)")
    gamma: float = option(0.001, float, "constant: drift a row", bounds="(0, 0.1]")
    period: int = option(1000, int, "rows between changes", bounds="[1, 1e9]")
    features: int = option(20, int, "per-feature: how many there are", bounds="[1, 1000]")
    drifting: int = option(2, int, "per-feature: how many of them move", bounds="[0, 1000]")
