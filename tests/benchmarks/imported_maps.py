"""From a large synthetic map in a file to a library and a scene, through the service.

python -m tests.benchmarks.imported_maps
"""

import io
import tempfile
import time

import numpy as np

from fewphoton import Client
from tests.service.toy import serving

POINTS, SUBSTANCES = 750, 5


def file_of(side):
    rng, shift_cm1 = np.random.default_rng(0), np.linspace(200, 3200, POINTS)
    pure = (1 / (1 + ((shift_cm1 - rng.uniform(300, 3100, (SUBSTANCES, 6, 1))) / 10) ** 2)).sum(1)
    cube = rng.poisson(20 + 300 * rng.dirichlet([0.2] * SUBSTANCES, (side, side)) @ pure).astype(np.float32)
    np.savez(buffer := io.BytesIO(), wavenumber=shift_cm1, spectra=cube)
    return "map.npz", buffer.getvalue()


def timed(act, *arguments, **options):
    started = time.perf_counter()
    result = act(*arguments, **options)
    print(f" {time.perf_counter() - started:.2f} s |", end="")
    return result


if __name__ == "__main__":
    print("| Pixels | Import | First picture | Another band | Library of the purest | Scene |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder, serving(folder) as (api, _), Client(api.url) as client:
        for side in (64, 256):
            print(f"| {side} × {side} |", end="")
            library = timed(client.import_library, file_of(side))
            timed(client.imported_map, library)
            timed(client.imported_map, library, low_cm1=1000, high_cm1=1100)
            timed(client.library_from_map, library, "purest", purest=SUBSTANCES)
            timed(client.set_sample, library, map_index=0)
            print()
