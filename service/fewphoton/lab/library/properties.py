"""The known values of a library's samples: summed up, typed in, taken from the labels, or joined from a table."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fewphoton import limits
from fewphoton.errors import RefusedError
from fewphoton.formats import Known, ValueTable, label_key
from fewphoton.formats.labels import first_few, stem
from fewphoton.schemas import libraries as schema
from fewphoton.store import StoredSpectrum

FEWEST_NUMBERS = 3  # among the labels, before they are taken for possible values


def summed_up(content: Sequence[StoredSpectrum]) -> list[schema.Property]:
    """Each is spelled as it first is. Raises if one has two units."""
    found: dict[str, list[Known]] = defaultdict(list)
    for known in (Known(*each) for spectrum in content for each in spectrum.properties):
        found[label_key(known.name)].append(known)
    if len(found) > limits.PROPERTIES:
        raise RefusedError(
            f"A library has at most {limits.PROPERTIES} properties, and this one would have {len(found)}."
        )
    summary = []
    for names, units, values in (zip(*each, strict=True) for each in found.values()):
        if len(set(units)) > 1:
            both = " and in ".join(repr(unit) if unit else "no unit" for unit in list(dict.fromkeys(units))[:2])
            raise RefusedError(f"{names[0]} is given in {both}. Give all its values in one unit, and head them alike.")
        summary.append(
            schema.Property(name=names[0], unit=units[0], n_spectra=len(values), low=min(values), high=max(values))
        )
    return summary


def property_named(name: str, library: schema.LibraryDetails) -> schema.Property:
    """Whatever its case and spacing, and with or without its unit."""
    for each in library.properties:
        if label_key(name) in (
            label_key(each.name),
            *(label_key(f"{each.name}{a}{each.unit}{b}") for a, b in ("()", "[]")),
        ):
            return each
    missing = f"The library has no property {name!r}." if name else "To predict, name a property."
    if library.properties:
        raise RefusedError(f"{missing} It has: {', '.join(each.name for each in library.properties)}.")
    remedy = "If its labels are values, say so with labels_as." if may_be_values(library) else ""
    raise RefusedError(
        f"{missing} {remedy or 'It has none: import a table with a named column of numbers, or add them.'}"
    )


def value_of(spectrum: StoredSpectrum, name: str) -> float | None:
    return next((value for own, _, value in spectrum.properties if label_key(own) == label_key(name)), None)


def by_label(content: Sequence[StoredSpectrum], name: str) -> list[schema.LabelValue]:
    values = defaultdict(set)
    for spectrum in content:
        values[spectrum.chemical].add(value_of(spectrum, name))
    return [
        schema.LabelValue(chemical=label, differs=len(own) > 1, value=None if len(own) > 1 else next(iter(own)))
        for label, own in values.items()
    ]


def _with(spectrum: StoredSpectrum, name: str, unit: str, value: float | None) -> StoredSpectrum:
    kept = [each for each in spectrum.properties if label_key(each[0]) != label_key(name)]
    return replace(spectrum, properties=(*kept, *([] if value is None else [(name, unit, value)])))


def _numbers(labels: Sequence[str]) -> tuple[dict[str, float], str] | None:
    """Each one's value and their unit, if all are a number and then the same unit. "1,000" could be either."""
    number = (
        r"(?![1-9]\d{0,2},\d{3}\b)([-+]?\d{0,15}[.,]?\d{1,17}(?:[eE][-+]?[01]?\d)?) ?(%.{0,8}|[^\W\d_][^\d]{0,12})?"
    )
    found = [match for label in labels if (match := re.fullmatch(number, label))]
    units = {match[2] or "" for match in found if float(match[1].replace(",", "."))}
    if len(found) < len(labels) or len(units) != 1:
        return None
    return {match[0]: float(match[1].replace(",", ".")) for match in found}, units.pop()


def may_be_values(library: schema.LibraryDetails) -> bool:
    return not library.properties and len(library.chemicals) >= FEWEST_NUMBERS and bool(_numbers(library.chemicals))


def edited(
    content: Sequence[StoredSpectrum], library: schema.LibraryDetails, request: schema.VersionRequest
) -> list[StoredSpectrum]:
    """With the request's `labels_as` and `properties`, whose labels and indices are known to be the library's."""
    changed = list(content)
    if named := request.labels_as:
        if not (found := _numbers(library.chemicals)):
            raise RefusedError("The labels are not all plain numbers in one unit. Correct them, or type the values.")
        unit = found[1] if named.unit is None else named.unit
        changed = [_with(each, named.name, unit, found[0].get(each.chemical)) for each in changed]
    for change in request.properties:
        old = next((each for each in summed_up(changed) if label_key(each.name) == label_key(change.name)), None)
        name, unit = old.name if old else change.name, (old.unit if old else "") if change.unit is None else change.unit
        typed = {label_key(each.chemical) if each.chemical else each.index: each.value for each in change.values}
        changed = [
            _with(each, name, unit, typed.get(index, typed.get(label_key(each.chemical), value_of(each, name))))
            for index, each in enumerate(changed)
        ]
    return changed


def _rows_of(content: Sequence[StoredSpectrum], names: Sequence[str]) -> dict[int, str]:
    """For each spectrum that these name, by its file or else by its label, that name's key."""
    keys = set(map(label_key, names))
    own = ((each.source.rpartition("/")[2], stem(each.source), each.chemical) for each in content)
    found = (next((key for key in map(label_key, each) if key in keys), "") for each in own)
    return {index: key for index, key in enumerate(found) if key}


def _some(names: Sequence[str]) -> str:
    return first_few(list(map(repr, names)))


def joined(content: Sequence[StoredSpectrum], table: ValueTable, file: str) -> tuple[list[StoredSpectrum], list[str]]:
    """With the values of the table's rows, and notes. The column that names the most samples is taken for the names."""
    tried = [(_rows_of(content, names), names, instead) for names, instead in table.names]
    keys, names, instead = max(tried, key=lambda each: len({*each[0].values()}))
    if not keys:
        labels = _some(list(dict.fromkeys(each.chemical for each in content)))
        raise RefusedError(f"{file}: no column names a sample in every row. The library's labels are {labels}.")
    rows: dict[str, Mapping[str, Known]] = {}
    for line, name, properties in zip(table.lines, names, table.properties, strict=True):
        row = {each.name: each for each in properties if each.name != instead}
        if rows.setdefault(label_key(name), row) != row:
            raise RefusedError(f"{file}, line {line}: {name!r} stands above with other values. Keep one row for it.")
    changed = list(content)
    for index, key in keys.items():
        for known in rows[key].values():
            changed[index] = _with(changed[index], *known)
    notes = [f"Its values were given to {len(keys)} of the {len(content)} spectra."]
    used = set(keys.values())
    if unused := [name for name in names if label_key(name) not in used]:
        notes.append(f"The library has no sample for its rows {_some(unused)}.")
    if missed := list(dict.fromkeys(each.chemical for index, each in enumerate(content) if index not in keys)):
        notes.append(f"It has no row for {_some(missed)}.")
    return changed, notes + [note for note in table.notes if not (instead and repr(instead) in note)]
