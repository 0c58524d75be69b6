"""Writes a benchmark's tables and plots into the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_section(page, name, text):
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    path = DOCS / page
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    content, found = pattern.subn(lambda _: f"\n{text}\n\n", path.read_text(encoding="utf-8"), count=1)
    if not found:
        raise LookupError(f"{page} needs one section marked {name}.")
    path.write_text(content, encoding="utf-8")
    print(text, end="\n\n", flush=True)


def panels(rows, columns, **options):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4 * columns, 3.3 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)
