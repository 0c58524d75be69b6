"""Time and memory to read 10,000 synthetic spectra of 2,000 points: python -m tests.benchmarks.importing"""

import multiprocessing
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import psutil

from fewphoton.formats import read_files

N_SPECTRA, N_POINTS = 10_000, 2_000
X = np.linspace(200, 3200, N_POINTS).round(2)


def intensities():
    return np.random.default_rng(0).uniform(0, 60_000, (N_SPECTRA, N_POINTS))


def write_rows(path, spell="{:.2f}".format, separator=","):
    with path.open("w") as file:
        print("label", *map(spell, X.tolist()), sep=separator, file=file)
        for i, y in enumerate(intensities()):
            print(f"chemical {i % 50}", separator.join(map(spell, y.tolist())), sep=separator, file=file)


def write_full_precision(path):
    write_rows(path, repr)


def write_decimal_commas(path):
    write_rows(path, lambda value: f"{value:.2f}".replace(".", ","), ";")


def write_columns(path):
    header = ",".join(["shift", *(f"chemical {i % 50}" for i in range(N_SPECTRA))])
    np.savetxt(path, np.c_[X, intensities().T], "%.2f", ",", header=header, comments="")


def write_zip(path):
    template = "".join(f"{x}\t%.2f\n" for x in X)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for i, y in enumerate(intensities()):
            archive.writestr(f"chemical {i % 50}/{i}.txt", template % tuple(y.tolist()))


def peak_bytes():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(path):
    start = time.process_time()
    files = read_files([(path.name, path.read_bytes())])
    cpu_s, peak_mb = time.process_time() - start, peak_bytes() / 1e6
    spectra = [spectrum for file in files for spectrum in file.spectra]
    assert len({spectrum.chemical for spectrum in spectra}) == 50
    assert all(abs(spectrum.y - y).max() < 0.006 for spectrum, y in zip(spectra, intensities(), strict=True))
    return f"{path.stat().st_size / 1e6:4.0f} MB file {cpu_s:5.1f} s CPU {peak_mb:5.0f} MB peak"


def main():
    cases = [write_rows, write_full_precision, write_decimal_commas, write_columns, write_zip]
    # A fresh process for each step, so that the peak is the reader's own.
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for write in cases:
            path = Path(folder) / "library"
            pool.apply(write, [path])
            print(f"{write.__name__.removeprefix('write_'):15}", pool.apply(measure, [path]), flush=True)


if __name__ == "__main__":
    main()
