"""A small synthetic library on a small instrument, and a plain way to call the service."""

import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2
import numpy as np
import psutil

CHANNELS = 32
SIMULATOR = {
    "channels": CHANNELS,
    "range_cm1": [400, 2000],
    "dark_rate_hz": 200,
    "leakage": 0.003,
    "dead_time_s": 0,
    "afterpulsing": 0,
    "blur_channels": 0,
    "switch_time_s": 0,
    "round_trip_s": 0,
    "min_dwell_s": 1e-6,
    "time_step_s": 1e-7,
    "mask_capacity": 400,
    "field_um": [1024, 1024],
    "focus_um": 0,
    "move_time_s": 0,
    "flyback_s": 0,
    "min_sweep_dwell_s": 1e-6,
    "realtime": False,
    "seed": 1,
}
CENTRES = 425 + 50.0 * np.arange(CHANNELS)
BANDS = {"alpha": (575, 1225), "beta": (775, 1625), "gamma": (975, 1825)}


def spectrum(bands, x=CENTRES, total=1e5):
    y = 0.02 + sum(np.exp(-0.5 * ((x - band) / 45) ** 2) for band in bands)
    return y * total / y.sum()


STRANGER = spectrum((1075, 1425))
RATES = {name: spectrum(bands) for name, bands in BANDS.items()}


def csv(rows=RATES, x=CENTRES):
    pairs = rows.items() if isinstance(rows, dict) else rows
    return "\n".join(",".join([name, *map(str, values)]) for name, values in [("label", x), *pairs]).encode()


def blend(percent, rest=0.5):
    """So much alpha, in beta and gamma."""
    return percent / 100 * RATES["alpha"] + (1 - percent / 100) * (rest * RATES["beta"] + (1 - rest) * RATES["gamma"])


KNOWN = {f"S{number:02}": 10.0 + 2 * number for number in range(16)}


def calibration_csv(heading="alpha (% w/w)"):
    """Two spectra of each of the `KNOWN` samples. Without a heading, the values are left out."""
    rng, lines = np.random.default_rng(0), [["sample", *[heading] * bool(heading), *CENTRES]]
    for name, percent in KNOWN.items():
        for counts in rng.poisson(30 * blend(percent, rng.uniform(0.3, 0.7)), (2, CHANNELS)):
            lines.append([name, *[percent] * bool(heading), *counts])
    return "\n".join(",".join(map(str, line)) for line in lines).encode()


STRIPES = np.array([["alpha"] * 4 + ["beta"] * 4] * 4 + [["gamma"] * 8] * 2)


def map_csv(seed=0):
    """`STRIPES` as another spectrometer's map, with pixels of 5 by 2 µm."""
    rng, header = np.random.default_rng(seed), ",".join(["X (µm)", "Y (µm)", *map(str, CENTRES)])
    rows = [[5 * at[1], 2 * at[0], *rng.poisson(RATES[name])] for at, name in np.ndenumerate(STRIPES)]
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode()


def counts_for(planned, spectrum_hz, rng):
    """What a client's own hardware would count."""
    rates_hz = [np.where(entry["mask"], 1, 0.003) @ spectrum_hz + 200 for entry in planned]
    return rng.poisson(np.array(rates_hz) * [entry["dwell_s"] for entry in planned]).tolist()


class Api(httpx2.Client):
    """Plain JSON, as lab software sees it."""

    def __init__(self, url, **options):
        super().__init__(base_url=f"{url}/api/v1", trust_env=False, timeout=100, **options)
        self.url = url

    def ok(self, method, path, body=None, **params):
        reply = self.request(method, path, json=body, params=params)
        assert reply.is_success, reply.text
        return reply.json()

    def make(self, path, **body):
        record = self.ok("POST", path, body, wait=100)
        assert record["status"] == "done", record["error"]
        return record

    def upload(self, content=None, **fields):
        files = {"files": ("toy.csv", csv() if content is None else content)}
        return self.post("/libraries", data={"name": "toy", **fields}, files=files)

    def library(self, content=None, **fields):
        reply = self.upload(content, **fields)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def show(self, spectrum_hz, **options):
        self.ok("PUT", "/instrument/sample", {"spectrum_hz": list(spectrum_hz), **options})

    def clear_check(self):
        if self.ok("GET", "/instrument")["check"]["state"] == "failed":
            self.ok("POST", "/instrument/override", {"reason": "An earlier test failed it on purpose."})

    def until(self, path, condition):
        for _ in range(3000):
            record = self.ok("GET", path, wait=0.02)
            if condition(record):
                return record
        raise AssertionError(f"It never happened: {record}")

    def prepare(self):
        """The ids of a library, its model, a design, and a design that takes minutes."""
        self.ok("PUT", "/instrument/simulator", SIMULATOR)
        library = self.library()
        model = self.make("/models", library_id=library["id"])
        design = self.make("/designs", model_id=model["id"], exposure_s=0.1)
        slow = self.make("/designs", model_id=model["id"], masks=design["masks"][:2], dwell_s=[100, 100])
        return SimpleNamespace(library=library["id"], model=model["id"], design=design["id"], slow=slow["id"])

    def slow_run(self, design_id):
        """A run that is under way and has counts, with minutes to go."""
        self.ok("PUT", "/instrument/simulator", {"realtime": True})
        run = self.ok("POST", "/runs", {"design_id": design_id, "mode": "fixed"})
        return self.until(f"/runs/{run['id']}", lambda run: run["exposures"])


@contextmanager
def serving(folder, *options, **popen):
    """`fewphoton serve` as a process of its own, which is killed afterwards with no warning."""
    command = [sys.executable, "-m", "fewphoton", "serve", "--data-dir", folder, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            url = process.stdout.readline().partition(" at ")[2].partition(". ")[0]
            assert url.startswith("http://127.0.0.1:")
            with Api(url) as api:
                yield api, psutil.Process(process.pid)
        finally:
            process.kill()


def problem(reply, status):
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
    assert reply.json()["status"] == status
    return reply.json()["detail"]
