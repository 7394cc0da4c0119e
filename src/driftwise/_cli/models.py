"""`driftwise models`."""

import dataclasses
from typing import Any

from driftwise._cli.output import print_json


def models(**options: Any) -> None:
    """List every model, with its options."""
    from driftwise._learners.catalogue import MODELS

    listing: list[dict[str, Any]] = []
    for name, entry in MODELS.items():
        rules = entry.options.rules()
        listed = [
            {
                "name": field.name,
                "default": field.default,
                "valid": rules[field.name].valid,
                "help": rules[field.name].help,
            }
            for field in dataclasses.fields(entry.options)
            if field.name != "arguments"
        ]
        tasks = ["classify", "regress"][: 1 + entry.regresses]
        listing.append({"name": name, "summary": entry.summary, "tasks": tasks, "options": listed})
    if options.get("json"):
        print_json({"models": listing})
        return
    for model in listing:
        print(f"{model['name']}: {model['summary']} ({', '.join(model['tasks'])})")
        for option in model["options"]:
            default = "" if option["default"] is None else f"={str(option['default']).lower()}"
            valid = "" if option["valid"] == "text" else f"; {option['valid']}"
            print(f"    {option['name'] + default:24}  {option['help']}{valid}")
    print("\nChoose one with --model NAME or --model NAME:key=value,key=value")
