import csv
import gzip
import io
from contextlib import suppress
from itertools import groupby

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fewphoton.formats import FormatError, read_files, read_table, write_jcamp
from tests.service.formats import test_meaning
from tests.service.formats.readers import test_binary, test_jcamp, test_projects
from tests.service.formats.reading import spectra, workbook, zipped
from tests.service.formats.tables import test_tables


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


@st.composite
def libraries(draw):
    steps = draw(st.lists(st.floats(0.01, 500), min_size=3, max_size=12))
    x = (draw(st.floats(-200, 3000)) + np.cumsum(steps)).tolist()
    values = st.lists(st.floats(-1e12, 1e12) | st.integers(-9, 70000).map(float), min_size=len(x), max_size=len(x))
    names = st.sampled_from(["acetone", "1,2-Dichloroethane", "Essigsäure", "PEG 400", 'oil; "old"', "785 nm glass"])
    return [(name, x, draw(values)) for name in draw(st.lists(names, min_size=2, max_size=4))]


LAYOUTS = {
    "rows": lambda library, x: [["label", *x], *([name, *y] for name, _, y in library)],
    "label last": lambda library, x: [[*x, "label"], *([*y, name] for name, _, y in library)],
    "columns": lambda library, x: zip(["Raman shift", *x], *([name, *y] for name, _, y in library), strict=True),
    "long": lambda library, x: [
        ["chemical", "shift", "intensity"],
        *([name, *point] for name, _, y in library for point in zip(x, y, strict=True)),
    ],
}


@seeded(250)
@given(
    libraries(),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([1, -1]),
    st.sampled_from(["", "Measured on 3 May\n\n"]),
)
def test_a_written_table_reads_back_exactly(library, layout, marks, encoding, direction, title):
    rows = LAYOUTS[layout]([(name, x, y[::direction]) for name, x, y in library], library[0][1][::direction])
    text = io.StringIO()
    csv.writer(text, delimiter=marks[0]).writerows(
        [cell if isinstance(cell, str) else repr(cell).replace(".", marks[1]) for cell in row] for row in rows
    )
    assert spectra((title + text.getvalue()).encode(encoding)) == library


@seeded(40)
@given(libraries(), st.text(max_size=100))
def test_written_jcamp_reads_back_exactly(library, title):
    _, x, y = library[0]
    assert spectra(write_jcamp(x, y, title=title)) == [("sample", x, y)]


@seeded(60)
@given(st.lists(st.integers(-3, 3) | st.integers(-(10**6), 10**6), min_size=2, max_size=40), st.integers(1, 9))
def test_compressed_jcamp_reads_back_exactly(y, per_line):
    def packed(value, positive, negative):
        return (negative if value < 0 else positive)[int(str(abs(value))[0])] + str(abs(value))[1:]

    lines = []
    for start in [*range(0, len(y) - 1, per_line), len(y) - 1]:
        line = f"{start}{packed(y[start], '@ABCDEFGHI', '@abcdefghi')}"
        for step, run in groupby(np.diff(y[start : start + per_line + 1])):
            line += packed(step, "%JKLMNOPQR", "%jklmnopqr") + ["", "", *"TUVWXYZs"][len(list(run))]
        lines.append(line)
    header = f"##TITLE=t\n##FIRSTX=0\n##LASTX={len(y) - 1}\n##NPOINTS={len(y)}\n##XYDATA=(X++(Y..Y))\n"
    assert spectra(header + "\n".join(lines) + "\n##END=") == [("sample", list(range(len(y))), y)]


WIDE = test_tables.lines(test_tables.WIDE).encode()
SOUND = [
    *(("a.txt", test_tables.lines(text).encode()) for text, _ in test_tables.LAYOUTS.values()),
    *(("a.spe" if len(content) > 4100 else "a.dat", content) for content, _ in test_binary.FILES.values()),
    *[("a.jdx", test_jcamp.block(test_jcamp.DIFDUP).encode())] * 5,
    *[("a.wip", test_projects.wip()), ("a.sif", test_projects.sif())] * 3,
    *(("a.txt", test_tables.lines(text).encode()) for text, _ in test_meaning.TABLES.values()),
    ("a.zip", zipped({"a.csv": WIDE})),
    ("a.gz", gzip.compress(WIDE, mtime=0)),
    ("a.xlsx", workbook({"a": [[1, 2], [3, 4]]})),
]
PATCHES = st.binary(max_size=4) | st.text(',;\t\n" .-e09#=', max_size=4).map(str.encode)
DAMAGE = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 4, 20, 10**9]), PATCHES), min_size=1, max_size=3)


def assert_sound_or_refused(name, content, damage):
    for place, length, patch in damage:
        start = int(place * len(content))
        content = content[:start] + patch + content[start + length :]
    with suppress(FormatError):
        assert np.isfinite(read_table(name, content).values).all()
    try:
        files = read_files([(name, content)])
    except FormatError as error:
        files, message = [], str(error)
        assert message.startswith(name)
    for spectrum in (spectrum for file in files for spectrum in file.spectra):
        assert spectrum.chemical
        assert len(spectrum.x) == len(spectrum.y) > 1
        assert np.isfinite([spectrum.x, spectrum.y]).all()
        assert (np.diff(spectrum.x) >= 0).all()


@seeded(800)
@given(st.sampled_from(SOUND), DAMAGE)
def test_damage_gives_a_refusal_or_sound_spectra(file, damage):
    assert_sound_or_refused(*file, damage)


@seeded(100)
@given(data=st.data(), damage=DAMAGE)
def test_damage_to_measured_files_too(data_dir, data, damage):
    path = data.draw(st.sampled_from(sorted((data_dir / "files").glob("*_*"))))
    assert_sound_or_refused(path.name, path.read_bytes(), damage)
