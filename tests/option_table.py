"""Writes the table of options into docs/reference.md, from their declarations."""

from pathlib import Path

from driftwise._config.declaration import options_of
from driftwise._config.settings import GROUPS
from driftwise._config.spelling import flag_of, in_flags

START, END = "<!-- options: written by tests/option_table.py -->\n", "<!-- end of options -->\n"


def _line(option):
    value = f" {option.metavar}".replace("|", "\\|") if option.metavar else ""
    help = in_flags(option.help) + " Repeatable." * (option.kind is list)
    help += f" Default: {option.default}." if option.default else ""
    commands = ", ".join(option.commands.split())
    return f"| `{flag_of(option.name)}`{value} | {help} | {commands} | {option.on_resume.value} |"


def option_table():
    lines = []
    for title, group in GROUPS.items():
        lines += ["", f"### {title}", "", "| option | meaning | commands | stored |"]
        lines += ["| --- | --- | --- | --- |"]
        lines += [_line(option) for option in options_of(group) if option.is_flag]
    return "\n".join([*lines, "", ""])


if __name__ == "__main__":
    page = Path(__file__).parents[1] / "docs" / "reference.md"
    before, _, rest = page.read_text().partition(START)
    page.write_text(before + START + option_table() + END + rest.partition(END)[2])
