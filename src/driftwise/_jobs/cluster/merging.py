"""Model sets that had different keys, and the same columns and labels, as one."""

from driftwise._intake.model_set import ModelSet
from driftwise._io.parsing.columns import REMEMBERED_TEXTS


def merged_models(model_sets: list[ModelSet]) -> ModelSet:
    whole, *others = model_sets
    own = whole.encoder
    for models in others:
        other = models.encoder
        whole.rows += models.rows
        whole.gate.add_described(models.gate.describe())
        own.timing.zones.latest = own.timing.zones.latest | other.timing.zones.latest
        own.ages.columns |= other.ages.columns
        own.unusable_targets += other.unusable_targets
        own.labels.padded = own.labels.padded | other.labels.padded
        own.labels.bare = own.labels.bare | other.labels.bare
        for column, same in zip(own.columns, other.columns, strict=True):
            column.counts = {kind: n + same.counts[kind] for kind, n in column.counts.items()}
            column.texts |= same.texts
            column.keep_first_texts(REMEMBERED_TEXTS)
        for engines in models.engines.values():
            for engine in engines:
                engine.names = own
                engine.rebuild()
        whole.engines |= models.engines
    whole.engines = dict(sorted(whole.engines.items()))
    return whole
