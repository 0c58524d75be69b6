"""Synthetic WITec, OPUS and Andor files, packed here from the formats' layouts."""

import struct

import numpy as np
import pytest

from fewphoton.formats import FormatError, read_files
from tests.service.formats.reading import read

NM = 540 + 2.0 * np.arange(4)
SHIFTS = 1e7 / 532 - 1e7 / NM
CUBE = np.arange(1.0, 25).reshape(2, 3, 4)  # rows, columns, points


def tags(tree, at):
    packed = b""
    for name, value in tree.items():
        start = at + len(packed) + 24 + len(name)
        if isinstance(value, dict):
            kind, body = 0, tags(value, start)
        elif isinstance(value, str):
            kind, body = 9, struct.pack("<I", len(value)) + value.encode()
        elif isinstance(value, bytes):
            kind, body = 7, value
        else:
            kind, body = (
                (5, struct.pack("<i", value)) if isinstance(value, int) else (2, np.array(value, "<f8").tobytes())
            )
        packed += struct.pack(f"<I{len(name)}sIQQ", len(name), name.encode(), kind, start, start + len(body)) + body
    return packed


def graph(cube, **links):
    data = {"DataType": 9, "Data": cube.transpose(1, 0, 2).astype("<f4").tobytes()}
    return {"SizeX": cube.shape[1], "SizeY": cube.shape[0], "SizeGraph": 4, "GraphData": data, **links}


def wip(cube=CUBE):
    spectral = {"XTransformationID": 1, "XInterpretationID": 2}
    view = {"ModelOrigin": [0] * 3, "WorldOrigin": [10, 20, 0], "Scale": np.diag([2, -3, 1]), "Rotation": np.eye(3)}
    entries = [
        ("TDSpectralTransformation", "", {"SpectralTransformationType": 0, "Polynom": [540, 2, 0]}),
        ("TDSpectralInterpretation", "", {"ExcitationWaveLength": 532.0}),
        ("TDSpaceTransformation", "", {"ViewPort3D": view}),
        ("TDGraph", "Image Scan_000_Spec.Data 1", graph(cube, SpaceTransformationID=3, **spectral)),
        ("TDGraph", "PMMA_001_Spec.Data 1", graph(CUBE[:1, :1], **spectral)),
        ("TDGraph", "Histogram", graph(CUBE[:1, :1], XTransformationID=0)),
    ]
    data = {"NumberOfData": len(entries)}
    for place, (kind, caption, content) in enumerate(entries):
        data |= {
            f"DataClassName {place}": kind,
            f"Data {place}": {"TData": {"ID": place + 1, "Caption": caption}, kind: content},
        }
    return b"WIT_PR06" + tags({"WITec Project": {"Version": 7, "Data": data}}, 8)


def opus(*kinds, **settings):
    def parameters(**values):
        packed = b""
        for key, value in values.items():
            form, code = {int: ("<i", 0), float: ("<d", 1), bytes: ("4s", 2)}[type(value)]
            packed += struct.pack("<4shh", key.encode(), code, struct.calcsize(form) // 2) + struct.pack(form, value)
        return packed + b"END" + bytes(5)

    blocks = [(2 << 4, parameters(LWN=15798.0, **settings))]
    for scale, kind in enumerate(kinds, 1):
        status = parameters(NPT=4, FXV=1600.0, LXV=1000.0, CSF=0.5, DXU=b"WN", MXY=4.0 * scale, MNY=1.0 * scale)
        blocks += [
            (7 | kind << 10, (2 * scale * CUBE[0, 0]).astype("<f4").tobytes()),
            (7 | 1 << 4 | kind << 10, status),
        ]
    starts = 24 + 12 * len(blocks) + np.cumsum([0] + [len(body) for _, body in blocks])
    directory = [
        struct.pack("<3i", kind, len(body) // 4, start) for (kind, body), start in zip(blocks, starts, strict=False)
    ]
    header = struct.pack("<4sd3i", b"\n\n\xfe\xfe", 920622.0, 24, len(blocks), len(blocks))
    return b"".join([header, *directory, *(body for _, body in blocks)])


def sif(shown=b"Raman shift"):
    lines = [
        b"Andor Technology Multi-Channel File",
        b"65538 1",
        b"65555 0 0 1 0 -60 " + bytes(10) + b"0 1 1 1 1 \0 1 0 0 1 0 0 0 0" + b" 0" * 18,
        b"DU420",
        b"4 1 5",
        b"a.sif ",
        b"65538 0",
        b"\n65538 " + bytes(8) + b"0 0",
        *(b"0", b"0", b"65539 538 2 0 0", b"0 1 0 0", b"0 1 0 0", b"532", b"13", b"13", b"1"),
        b"%d" % len(shown),
        shown + b"6",
        b"Counts12",
        b"Pixel number65541 1 1 4 1 2 1 8 4",
        b"65538 1 1 4 1 1 1 0",
        *(b"0", b"0", b"0"),
    ]
    return b"\n".join(lines) + b"\n" + CUBE[0, :2].astype("<f4").tobytes()


def test_a_witec_project_gives_each_spectral_graph_with_its_laser_and_positions():
    scan, single = read_files([("blend.wip", wip())])
    assert [each.y.tolist() for each in scan.spectra] == CUBE.reshape(6, 4).tolist()
    assert [each.position for each in scan.spectra] == [(x, y) for y in (20, 17) for x in (10, 12, 14)]
    assert (scan.spectra[0].chemical, single.spectra[0].chemical, scan.position_unit) == ("blend", "PMMA", "um")
    assert single.spectra[0].x == pytest.approx(SHIFTS)


def test_the_lines_that_a_stopped_scan_never_reached_are_left_out():
    scan, _ = read_files([("blend.wip", wip(CUBE * [[[1]], [[0]]]))])
    assert (len(scan.spectra), "Only 3 of 6" in " ".join(scan.notes)) == (3, True)


def test_opus_gives_its_raman_block_and_anything_else_is_infrared():
    (spectrum,) = read(opus(2, 10), "calcite.0").spectra
    assert (spectrum.chemical, spectrum.x.tolist(), spectrum.y.tolist()) == (
        "calcite",
        [1000, 1200, 1400, 1600],
        [8, 6, 4, 2],
    )
    assert [spectrum.not_raman, read(opus(1, 4)).spectra[0].not_raman] == ["", "an infrared spectrum"]


def test_andors_laser_counts_only_where_the_axis_was_shown_as_raman_shift():
    shifted, plain = read(sif()).spectra, read(sif(b"Wavelength")).spectra
    assert [each.y.tolist() for each in shifted] == CUBE[0, :2].tolist()
    assert shifted[0].x == pytest.approx(SHIFTS)
    assert (plain[0].x_unit, plain[0].x.tolist()) == ("nm", NM.tolist())


@pytest.mark.parametrize("content", [wip(), opus(10), sif()], ids=["wip", "opus", "sif"])
def test_a_file_that_is_cut_anywhere_is_refused(content):
    for length in range(40, len(content), 7):
        with pytest.raises(FormatError, match="cut short"):
            read(content[:length])


def test_a_tag_that_points_back_is_refused():
    with pytest.raises(FormatError, match="damaged"):
        read(b"WIT_PR06" + struct.pack("<IIQQ", 0, 0, 32, 56) + struct.pack("<IIQQ", 0, 7, 32, 32))
