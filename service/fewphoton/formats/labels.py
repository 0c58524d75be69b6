"""Names chemicals after their files and folders, as a chemist would read them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fewphoton import limits
from fewphoton.formats.spectra import Refusal, label_key

_FILLER = (
    "spectra|spectrum|spec|raman|scan|run|rep|replicate|repeat|trial|meas|measurement|measurements|acq|frame|point|pos|"
    "spot|day|week|session|batch|set|data|dataset|raw|processed|export|exported|exports|file|files|sheet|tabelle|feuil|"
    "library|lib|samples|train|training|test|untitled|unnamed|column|col|map|upload|archive|copy|new|folder|enlighten|"
    "wp|txt|csv|am|pm|single|image|line|large|area|series|graph"
)
# A folder of "solvents" holds many chemicals.
_FAMILIES = "solvents|sugars|polymers|plastics|minerals|alcohols|acids|chemicals|compounds|standards|references|drugs"
_NUMBERED = re.compile(r"(.*\S)(?:[_-](?:rep|run|scan)?| (?:rep|run|scan) ?| ?\()(\d{1,5})\)?")


@dataclass(frozen=True)
class Origin:
    """A file's path as sent, or inside `container`, the name of its archive or workbook."""

    path: str
    container: str = ""


def tidy(label: str) -> str:
    """One line, without control characters or terminal colours."""
    label = unicodedata.normalize("NFC", re.sub(r"\x1b\[[\d;]*m", "", label))
    label = " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff\ud800-\udfff]", " ", label).split())
    if not 0 < len(label) <= limits.NAME_LENGTH:
        raise Refusal(f"a chemical's name must have 1 to {limits.NAME_LENGTH} characters, unlike {label[:40]!r}.")
    return label


def first_few(names: Sequence[str], most: int = 5) -> str:
    """For a message."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def is_anonymous(name: str) -> bool:
    """Whether a name is only a counter, a date or a word like "scan", and so says nothing about the chemical."""
    if re.search(r"Spec\.Data|\(\d+/\d+\)$", name):  # WITec's name for a point of a map.
        return True
    words = re.findall(r"[^\W\d_]+", re.sub(r"^[vy](?=\d+$)|(?<=\d)[tz](?![a-z])", "", name.lower()))
    return all(re.fullmatch(_FILLER, word) for word in words)


def names_no_chemical(name: str) -> bool:
    """Anonymous, or a serial such as "sample 3" or "B2"."""
    return is_anonymous(name) or bool(re.fullmatch(r"(?:[a-z]|sample)[\W_]*\d*", name, re.I))


def extension(path: str) -> str:
    return path.lower().removesuffix(".gz").rpartition(".")[2]


def stem(path: str) -> str:
    name = re.sub(r"(?:\.(?:gz|zip|csv|txt))*(?:\.[a-z][a-z\d]{1,4})?$", "", path.rpartition("/")[2][-300:], flags=re.I)
    return re.sub(r"__[RDX]\d{5,}.*", "", name).strip() or path  # RRUFF appends its catalogue entry.


def from_paths(origins: Sequence[Origin]) -> list[tuple[str, str]]:
    """Each file's chemical, and where that name came from.

    Folders name the chemicals when there are several. One folder is a collection, unless its files are only numbered.
    """
    trees = [origin.path.split("/")[:-1] for origin in origins]
    folders = [next(filter(_names_one_chemical, reversed(tree)), "") for tree in trees]
    stems = [stem(origin.path) for origin in origins]
    shared = set.intersection(*map(set, trees)) if trees else set()
    by_folder = len({label_key(folder) for folder in folders if folder and folder not in shared}) > 1
    without_numbers = _without_replicate_numbers(stems)
    names = []
    for origin, tree, folder, name in zip(origins, trees, folders, stems, strict=True):
        is_serial = names_no_chemical(name)
        if folder and (is_serial or (by_folder and folder not in shared)):
            names.append((folder, "its folder"))
        elif is_anonymous(name) and origin.container and _names_one_chemical(stem(origin.container)):
            names.append((stem(origin.container), repr(origin.container)))
        elif is_serial and tree and tree[-1] not in shared:
            names.append((tree[-1], "its folder"))
        else:
            names.append((without_numbers.get(name, name), "the file"))
    return names


def _names_one_chemical(folder: str) -> bool:
    return not is_anonymous(folder) and not re.search(rf"(?<![a-z])(?:{_FAMILIES})(?![a-z])", folder, re.I)


def _without_replicate_numbers(stems: list[str]) -> dict[str, str]:
    """Files acetone_1 and acetone_2 are replicates. PEG-200 and PEG-400, or sample_1 and sample_2, are not."""
    series: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
    for name in stems:
        match = _NUMBERED.fullmatch(name)
        base, count = (match[1], int(match[2])) if match else (name, 1)
        if not re.search(r"(?:sample|mix|mixture|compound|chemical|unknown|class)$", base, re.I):
            series[label_key(base)][name] = base, count
    counts = {key: sorted({count for _, count in files.values()}) for key, files in series.items()}
    counted = [key for key, found in counts.items() if found[0] < 2 and found[-1] < 2 * len(found) + 1]
    if not any(len(series[key]) > 1 for key in counted):
        return {}
    return {name: base for key in counted for name, (base, _) in series[key].items()}
