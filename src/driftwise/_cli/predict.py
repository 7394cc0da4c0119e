"""`driftwise predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from driftwise._cli.options import File
from driftwise._cli.output import announce_compiling, check_outputs
from driftwise._config.settings import settings_of


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from --save.")],
    file: File,
    **options: Any,
) -> None:
    """Score new rows with a saved model, and learn nothing. CSV goes to standard output."""
    from driftwise._io.sources.source import Source
    from driftwise._jobs.predict import predict_source
    from driftwise._jobs.reading import with_saved_renames
    from driftwise._report.tables import write_tables
    from driftwise._storage.model_file import load_models

    announce_compiling()
    asked = settings_of(options)
    output = asked.run.predictions or "-"
    check_outputs(file, output)
    check_outputs(str(model), output)
    models = load_models(model)
    wanted = [*models.encoder.column_names(), *models.encoder.roles.named]
    source = Source(file, with_saved_renames(asked.read, models), wanted, models.encoder.roles.time)
    write_tables(predict_source(models, source, asked), output)
