"""What the words in a table's header mean."""

import re
import unicodedata
from functools import lru_cache

from fewphoton.formats.spectra import Refusal, XUnit

_PER_CM = r"cm ?\^?[{(]? ?-? ?1[})]?|1 ?/ ?cm|/cm"
_NM = r"(?<![a-z\d])(?<!\d )nm\b|nanomet(?:er|re)s?"
_OTHER_UNITS = r"\b(?:m?ev|[tg]hz|[uμ]m|microns?|ppm|angstroms?)\b"
_INDEX = r"(?: ?[#.]? ?\d*)"
# Each list runs from the best column to the worst. B&W Tek's "Wavenumber" is absolute, and Renishaw's "Wave" any unit.
_AXES: list[tuple[str, XUnit | None]] = [
    (r"(?:raman ?)?shifts?", "cm-1"),
    (r"(?:rel\w*\.? )?(?:wave ?(?:numbers?|num)|wn|wellenzahl)", "cm-1"),
    (r"wave ?lengths?|wl|lambda|wellenlänge", "nm"),
    (r"wave|x[ -]?axis|freq(?:uency)?", None),
    (r"pixels?|px|channels?|ch", "pixel"),
    (r"x", None),
]
X_ALONE = len(_AXES) - 1
_INTENSITIES = [
    r"processed|dark ?(?:subtracted|corrected)|(?:baseline )?corrected",
    r"(?:raman |normali[sz]ed )?(?:intensity|intensities|intensität|intensité|int|signal)|(?:ccd )?(?:counts?|cts)",
    r"raw|scope|sample",
    r"values?|y[ -]?axis|y|i|a\.? ?u\.?",
    r"absorbance|transmi(?:ssion|ttance)|reflectance|tr|irradiance",
]
_Y_UNIT = r"[(\[][^)\]]*(?:\ba\.? ?u\b|arb|count|cts|cnt|cps|adu|%|/)[^)\]]*[)\]]|/ ?(?:a\.? ?u\.?|counts|cps)"
_LABELS = [
    r"labels?|chemical|compound|substance|analyte|material|class|species|component|solvent|polymer|mineral|target",
    r"names?|category|group|type",
    r"samples?",
]


@lru_cache(4096)
def _plain(heading: str) -> str:
    heading = unicodedata.normalize("NFKC", heading[:200]).lower().replace("−", "-").replace("_", " ")
    return " ".join(heading.split()).lstrip("#%* ")


def _rank(patterns: list[str], words: str, suffix: str) -> int | None:
    return next((i for i, pattern in enumerate(patterns) if re.fullmatch(f"(?:{pattern}){suffix}", words)), None)


def unit_in(heading: str) -> XUnit | None:
    """The unit that an axis's heading spells out, or else implies."""
    words = _plain(heading)
    if other := re.search(_OTHER_UNITS, words):
        raise Refusal(f"the axis is in {other[0]}. Export it as Raman shift in cm-1, or as wavelength in nm.")
    if re.search(_PER_CM, words):
        return "cm-1"
    if re.search(_NM, words):
        return "nm"
    return next((unit for pattern, unit in _AXES if re.match(f"(?:{pattern})(?![a-z])", words)), None)


@lru_cache(4096)
def axis_rank(heading: str) -> int | None:
    """None unless the heading names a spectral axis; lower is better."""
    words = _plain(heading)
    bare = re.sub(rf"{_PER_CM}|{_NM}|{_OTHER_UNITS}|\b(?:rel|in|number|no|index)\b|[][()/,#.]", " ", words).strip()
    if not bare and (per_cm := re.search(_PER_CM, words)) is not re.search(_NM, words):
        return 1 if per_cm else 2
    return _rank([pattern for pattern, _ in _AXES], " ".join(bare.split()), _INDEX)


@lru_cache(4096)
def intensity_rank(heading: str) -> int | None:
    """None unless the heading names a kind of intensity, rather than a chemical; lower is better."""
    words = re.sub(_Y_UNIT, "", _plain(heading)).strip()
    return None if re.match(r"sample ?\d", words) else _rank(_INTENSITIES, words, f"(?: ?(?:data|spectrum))?{_INDEX}")


def label_rank(heading: str) -> int | None:
    return _rank(_LABELS, _plain(heading), "(?: ?(?:name|label|id))?")


def is_auxiliary(heading: str) -> bool:
    return bool(re.fullmatch(f"(?:dark|reference|background|baseline)(?: data)?{_INDEX}", _plain(heading)))


def is_statistic(heading: str) -> bool:
    words = r"(?:grand )?totals?|sum|mean|average|median|sd|std\.? ?(?:dev)?|stdev|sigma|err(?:or)?|uncertainty"
    return bool(re.fullmatch(f"(?:{words}):?", _plain(heading)))


def is_remark(heading: str) -> bool:
    return bool(
        re.match(r"(?:note|comment|remark|metadata|operator|user|date|timestamp|status|unit)s?\b", _plain(heading))
    )


def is_unit(heading: str) -> bool:
    return bool(re.fullmatch(rf"[(\[]?(?:rel\.? )?(?:{_PER_CM}|{_NM}|px|pixels)[)\]]?", _plain(heading)))


def is_key(heading: str) -> bool:
    """Whether a column with this heading tells the spectra of a long table apart."""
    words = r"[xyzt]|time|id|rep(?:licate|eat)?|run|scan|frame|spectrum|sample|measurement|position|point|file|well"
    return bool(re.match(rf"(?:{words})\b", _plain(heading)))


def position_in(heading: str) -> tuple[float, XUnit | None] | None:
    """The axis value in a heading such as "400 cm-1", "wn_400.5", or R's "X400.5"."""
    words = _plain(heading)
    match = re.fullmatch(rf"([a-z ]*?) ?(-?\d+(?:[.,]\d+)?) ?\(?({_PER_CM}|nm)?\)?", words)
    if not match or not (axis_rank(match[1]) is not None if match[1] else match[3]):
        return None
    return float(match[2].replace(",", ".")), unit_in(match[3] or match[1])
