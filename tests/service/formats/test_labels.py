import pytest

from fewphoton.formats import label_key, read_files
from tests.service.formats.reading import spectra, zipped

XY = b"100,5\n200,1\n300,7\n"
TREES = [
    {"1,2-Dichloroethane.txt": "1,2-Dichloroethane", "NaCl 0.9%.csv.gz": "NaCl 0.9%", "H2O.CSV": "H2O"},
    {"my bench/acetone.txt": "acetone", "my bench/toluene.txt": "toluene", "water.txt": "water"},
    {"lab/acetone/morning.txt": "acetone", "lab/acetone/b.txt": "acetone", "lab/toluene/morning.txt": "toluene"},
    {"acetone/1.txt": "acetone", "acetone/scan_02.txt": "acetone", "acetone/sample3.txt": "acetone"},
    {"acetone\\day1\\1.txt": "acetone", "toluene\\day1\\1.txt": "toluene"},
    {"day1/acetone.txt": "acetone", "day2/Acetone.txt": "acetone", "2024-05-01/toluene.txt": "toluene"},
    {"solvents/acetone.txt": "acetone", "sugars/glucose.txt": "glucose", "sugars/sucrose.txt": "sucrose"},
    {"set/0/a1.txt": "0", "set/1/a1.txt": "1"},
    {"acetone_1.txt": "acetone", "acetone_2.txt": "acetone", "water.txt": "water", "water (2).txt": "water"},
    {"PEG-200.txt": "PEG-200", "PEG-400.txt": "PEG-400", "sample_1.txt": "sample_1", "sample_2.txt": "sample_2"},
    {"Anatase__R060277__Raman__532.txt": "Anatase"},
]


def chemicals(files, **options):
    return [spectrum.chemical for file in read_files(files, **options) for spectrum in file.spectra]


@pytest.mark.parametrize("tree", TREES)
def test_paths_name_chemicals_whether_zipped_or_not(tree):
    assert chemicals([(path, XY) for path in tree]) == list(tree.values())
    assert chemicals([("bundle.zip", zipped(dict.fromkeys(tree, XY)))]) == list(tree.values())


def test_an_archive_names_its_numbered_files():
    assert chemicals([("acetone.zip", zipped({"1.txt": XY, "2.txt": XY}))]) == ["acetone", "acetone"]


def test_a_label_names_only_the_unnamed_unless_it_is_for_all_and_never_replaces_a_label_column():
    files = [("a/x.txt", XY), ("b.txt", b"shift,left,right\n1,5,6\n2,3,4\n"), ("c.txt", b"label,1,2\nwater,5,3\n")]
    assert chemicals(files, label=" acetone ") == ["acetone", "left", "right", "water"]
    assert chemicals(files, label="acetone", label_all=True) == ["acetone", "acetone", "acetone", "water"]
    assert chemicals([("toluene.txt", XY), ("scan 3.txt", XY)], label="acetone") == ["toluene", "acetone"]
    assert chemicals([("bottle.txt", XY)], label="acetone") == ["acetone"]


def test_a_lone_heading_names_only_a_file_with_no_name_of_its_own():
    assert spectra("shift,acetone\n1,5\n2,3\n", "data.csv")[0][0] == "acetone"
    assert spectra("shift,Kanal\n1,5\n2,3\n", "water.csv")[0][0] == "water"


def test_keys_ignore_case_spacing_and_unicode_form_only():
    assert label_key(" Ethyl  Acétate") == label_key("ethylace\u0301tate")
    assert label_key("1-butanol") != label_key("2-butanol")


def test_files_on_one_axis_share_it():
    first, second = read_files([("a.txt", XY), ("b.txt", XY)])
    assert first.spectra[0].x is second.spectra[0].x
