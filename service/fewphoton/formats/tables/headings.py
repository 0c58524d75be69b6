"""What the words in a table's header mean."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from fewphoton.formats.axes import could_be_nm
from fewphoton.formats.spectra import Floats, Position, Refusal, XUnit

_PER_CM = r"cm ?\^?[{(]? ?-? ?1[})]?|1 ?/ ?cm|/cm"
_NM = r"(?<![a-z\d])(?<!\d )nm\b|nanomet(?:er|re)s?"
_OTHER_UNITS = r"\b(?:m?ev|[tg]hz|[uμ]m|microns?|ppm|angstroms?|m/z|amu|2[ -]?(?:theta|θ))\b"
_INDEX = r"(?: ?[#.]? ?\d*)"
# Each list runs from the best column to the worst. B&W Tek's "Wavenumber" is absolute, and Renishaw's "Wave" any unit.
_AXES: list[tuple[str, XUnit | None]] = [
    (r"(?:raman[ .-]?)?shifts?", "cm-1"),
    (r"(?:(?:rel|abs)\w*\.? )?(?:wave ?(?:numbers?|num)|wn|wellenzahl)", "cm-1"),
    (r"wave ?lengths?|wl|lambda|wellenlänge|longueur d.onde|longitud de onda|波[长長]", "nm"),
    (r"wave|x[ -]?axis|freq(?:uency)?", None),
    (r"pixels?|px|channels?|ch", "pixel"),
    (r"x", None),
]
PIXELS, X_ALONE = len(_AXES) - 2, len(_AXES) - 1
_UNDER = "(?:dark|baseline|background|bkg|bg)"
_INTENSITIES = [
    rf"processed|net|(?:{_UNDER}[ -]?)?(?:subtracted|corrected|removed)|scope corrected for dark|"
    rf"(?:raw|sample|signal|intensity|counts|spectrum) ?(?:-|minus|less) ?{_UNDER}",
    r"(?:raman |normali[sz]ed )?(?:intensity|intensities|intensität|intensité|int|signal)|(?:ccd )?(?:counts?|cts)",
    r"raw|scope|sample",
    r"values?|y[ -]?axis|y|i|a\.? ?u\.?",
    r"absorbance|transmi(?:ssion|ttance|tivity)|reflect(?:ance|ion|ivity)|tr|irradiance|interferogram",
]
_OF_LIGHT = r"(?: ?\(?(?:data|spectrum|counts|cts|intensity|signal)\)?)?"
_STATISTICS = r"(?:grand )?totals?|sum|mean|average|avg|median"
_ERRORS = (
    r"sd|std\.? ?(?:dev|err)?|stdev|sigma|(?:standard )?(?:err(?:or)?|deviation)|uncertainty|sem?|var(?:iance)?|ci"
)
_AUXILIARY = rf"{_UNDER}|ref(?:erence)?|(?:baseline )?fit|residuals?"
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_Y_UNIT = r"[(\[][^)\]]*(?:\ba\.? ?u\b|arb|count|cts|cnt|cps|adu|%|/)[^)\]]*[)\]]|/ ?(?:a\.? ?u\.?|counts|cps)"
_LABELS = [
    r"labels?|chemical|compound|substance|analyte|material|class|species|component|solvent|polymer|mineral|target|"
    r"spectrum identity",
    r"names?|category|group|type",
    r"samples?",
]


@lru_cache(4096)
def _plain(heading: str) -> str:
    heading = unicodedata.normalize("NFKC", heading[:200]).lower().replace("−", "-").replace("_", " ")
    return " ".join(heading.split()).lstrip("#%*. ")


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


def unit_of(heading: str, x: Floats) -> XUnit | None:
    """The same, except that many programs call any axis a wavelength."""
    unit = unit_in(heading)
    is_loose = unit == "nm" and not re.search(_NM, _plain(heading)) and not could_be_nm(x)
    return None if is_loose else unit


def spelled_unit_rank(heading: str) -> int | None:
    """For a heading in any language, such as "Nombre d'onde (cm-1)", as `axis_rank` would have it."""
    words = _plain(heading)
    return 1 if re.search(f"{_PER_CM}|raman|shift", words) else 2 if re.search(_NM, words) else None


@lru_cache(4096)
def axis_rank(heading: str) -> int | None:
    """None unless the heading names a spectral axis; lower is better."""
    words = _plain(heading)
    bare = re.sub(rf"{_PER_CM}|{_NM}|{_OTHER_UNITS}|\b(?:rel|abs|in|number|no|index)\b|[][()/,#.]", " ", words).strip()
    if not bare and (per_cm := re.search(_PER_CM, words)) is not re.search(_NM, words):
        return 1 if per_cm else 2
    return _rank([pattern for pattern, _ in _AXES], " ".join(bare.split()), _INDEX)


@lru_cache(4096)
def intensity_rank(heading: str) -> int | None:
    """None unless the heading names a kind of intensity, rather than a chemical; lower is better."""
    words = re.sub(_Y_UNIT, "", _plain(heading)).strip()
    if re.fullmatch(r"\W*% ?[tr]\W*|[tr] ?\W?%\W*", heading.strip(), re.I):
        return len(_INTENSITIES) - 1
    return None if re.match(r"sample ?\d", words) else _rank(_INTENSITIES, words, _OF_LIGHT + _INDEX)


def kind_in(heading: str) -> str:
    """What a column's heading says of its values, without the name of any chemical."""
    ending = re.search(r"(?:% ?T|\btransmittance|\breflectance)\W*$", heading, re.I)
    return heading if intensity_rank(heading) is not None else ending[0] if ending else ""


def label_rank(heading: str) -> int | None:
    return _rank(_LABELS, _plain(heading), "(?: ?(?:name|label|id))?")


def is_auxiliary(heading: str) -> bool:
    return bool(re.fullmatch(f"(?:{_AUXILIARY}){_OF_LIGHT}{_INDEX}", re.sub(_Y_UNIT, "", _plain(heading)).strip()))


def is_statistic(heading: str) -> bool:
    words = re.sub(_Y_UNIT, "", _plain(heading)).strip()
    return bool(re.fullmatch(f"(?:{_STATISTICS}|{_ERRORS}):?(?:\\.\\d+)?", words)) and words not in ("se", "ci")


def without_mean(heading: str) -> str:
    return re.sub(
        r"(?<=\w)[ _.(-]+(?:mean|avg|average)\)?$|^(?:mean|avg|average)[ _.-]+(?=\w)", "", heading, flags=re.I
    )


def companions(names: Sequence[str]) -> set[int]:
    """Those that are no chemical: a dark or a baseline, or the error of another. Never all of them."""
    plain = {name: " ".join(re.findall(r"[^\W_]+", _plain(without_mean(name)))) for name in set(names)}
    known, beside = set(plain.values()), f"(?:{_ERRORS}|{_AUXILIARY})"
    owned = {name: re.fullmatch(f"(.+?) {beside}|(?:{_ERRORS}) (.+)", words) for name, words in plain.items()}
    left = {name for name, match in owned.items() if is_auxiliary(name) or (match and (match[1] or match[2]) in known)}
    left = {name for name in left if intensity_rank(name) != 0}  # Such as "Raw-Baseline".
    return {place for place, name in enumerate(names) if name in left} if left < plain.keys() else set()


def lone_companions(labels: Sequence[str]) -> set[int]:
    """The same for labels. One that several spectra have, such as "background", is a class."""
    sizes = Counter(labels)
    return {place for place in companions(labels) if sizes[labels[place]] == 1}


def coordinate_columns(headings: Sequence[str], among: Sequence[int]) -> list[int]:
    """Those of a stage's x and y, if there are both."""
    around = r"(?:stage|map|pos(?:ition)?|coord(?:inate)?s?|loc|column|row|[uμmn]m|microns?|px|pixels?|\W)*"
    found = [[c for c in among if re.fullmatch(f"{around}{axis}{around}", _plain(headings[c]))] for axis in "xy"]
    return [each[0] for each in found] if all(found) else []


def micrometres_in(heading: str) -> float | None:
    """The unit of a coordinate, if it is given."""
    unit = re.search(r"(?<![a-z])([uμmn])m\b|micron", _plain(heading))
    return unit and {"m": 1e3, "n": 1e-3}.get(unit[1], 1.0)


def place_in(heading: str) -> Position | None:
    """The position in a heading such as "X=5 Y=0", "(5, 0)", or WITec's "Map_Spec.Data 1(5/0)"."""
    words = _plain(heading)
    if not re.search(r"\([^,/;|]+,[^,/;|]+\)$", words):  # There the comma parts x from y.
        words = re.sub(r"(?<=\d),(?=\d)", ".", words)
    match = re.search(rf"(?<![a-z])x ?[=:]? ?{_NUMBER} ?(?:[uμmn]m)?\W*y ?[=:]? ?{_NUMBER}", words)
    match = match or re.fullmatch(
        rf"(?:.*(?=\(\d+/)|(?:pos\w*|point|spectrum) ?\d* ?)?\({_NUMBER} ?[/,;|] ?{_NUMBER}\)", words
    )
    return match and (float(match[1]), float(match[2]))


def is_remark(heading: str) -> bool:
    return bool(
        re.match(r"(?:note|comment|remark|metadata|operator|user|date|timestamp|status|unit)s?\b", _plain(heading))
    )


def is_technique(heading: str) -> bool:
    return _plain(heading) in ("spectrum type", "technique")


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
