"""Which reader a file needs, by its content."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fewphoton.formats.axes import Tracer
from fewphoton.formats.labels import extension
from fewphoton.formats.readers import arrays, binary, projects, witec_text
from fewphoton.formats.readers.archives import Member
from fewphoton.formats.readers.jcamp import is_jcamp, read_jcamp
from fewphoton.formats.readers.other_formats import require_no_other_format
from fewphoton.formats.spectra import Found, Refusal, unpacking
from fewphoton.formats.tables.grid import Grid
from fewphoton.formats.tables.rows import read_spectra
from fewphoton.formats.text import Text

_Reader = tuple[str, Callable[[bytes, Tracer], Found | Iterable[Found]]]
_BY_SIGNATURE: dict[bytes, _Reader] = {
    b"WDF1": ("Renishaw WDF", binary.read_wdf),
    **dict.fromkeys([b"WIT_PRCT", b"WIT_DATA", b"WIT_PR06", b"WIT_DA06"], ("WITec", projects.read_witec)),
    b"\n\n\xfe\xfe": ("Bruker OPUS", projects.read_opus),
    b"Andor Technology Multi-Channel File": ("Andor SIF", projects.read_sif),
    b"MATLAB 5": ("MATLAB", arrays.read_mat),
    b"\x93NUMPY": ("NumPy", arrays.read_npy),
    b"PK\x03\x04": ("NumPy", arrays.read_npz),  # Every other zip has been unpacked.
}


def read_member(member: Member) -> list[Found]:
    """Each has at least one trace."""
    if member.is_sheet:
        return [replace(read_spectra(Grid(Text.of(member.content), "\t")), format="xlsx")]
    if reader := _binary_reader(member):
        with unpacking(reader[0]):
            read = reader[1](member.content, tracer := Tracer())
            founds = [read] if isinstance(read, Found) else list(read)
        notes = tracer.notes
    else:
        founds, notes = _read_text(text := Text.of(member.content)), text.notes
    if not founds or not all(found.traces for found in founds):
        raise Refusal("it holds no spectrum. Export it again.")
    founds[0].notes += notes
    return founds


def _binary_reader(member: Member) -> _Reader | None:
    """SPC and SPE have no sure signature, so the name helps."""
    content, path = member.content, member.origin.path
    if signed := [reader for mark, reader in _BY_SIGNATURE.items() if content.startswith(mark)]:
        return signed[0]
    require_no_other_format(path, content)
    if b"\0\0\0\0" not in content[:256]:
        return None
    if extension(path) == "spe" or content[2996:3000] == b"\x67\x45\x23\x01":
        return "Princeton SPE", binary.read_spe
    return {b"K": ("SPC", binary.read_spc), b"M": ("SPC", binary.read_old_spc)}.get(content[1:2])


def _read_text(text: Text) -> list[Found]:
    if is_jcamp(text):
        return [read_jcamp(text)]
    if witec_text.is_truematch(text):
        return list(witec_text.read_truematch(text))
    found = read_spectra(grid := Grid(text))
    found.notes.insert(0, grid.describe())
    return [found]
