import socket

import numpy as np
import pytest

from fewphoton import Client, ServiceError
from tests.service import toy


@pytest.fixture
def client(api):
    with Client(api.url) as client:
        yield client


def test_a_measurement_gives_arrays(client, ids):
    client.set_sample(spectrum_hz=toy.RATES["gamma"])
    run = client.measure(ids.design, sample="vial", metadata={"well": "C3"})
    assert run.chemical == "gamma"
    assert np.corrcoef(run.spectrum_hz, toy.RATES["gamma"])[0, 1] > 0.99
    assert run.masks.shape[1:] == run.shift_cm1.shape == (toy.CHANNELS,)
    assert [found.id for found in client.runs(metadata={"well": "C3"})] == [run.id]
    assert client.reinfer(run, ids.model).chemical == "gamma"


def test_own_hardware_through_the_client(client, ids):
    rng, design = np.random.default_rng(0), client.get_design(ids.design)
    counts = rng.poisson((np.where(design.masks, 1, 0.003) @ toy.RATES["beta"] + 200) * design.dwell_s)
    assert client.infer(design, counts)[0].best_match == "beta"
    run = client.measure(design, external=True)
    while run.status == "waiting":
        run = client.send_counts(run, toy.counts_for([dict(entry) for entry in run.next], toy.RATES["beta"], rng))
    assert run.chemical == "beta"


def test_a_folder_is_imported_without_its_hidden_files(client, tmp_path):
    (tmp_path / "day 1").mkdir()
    (tmp_path / "day 1" / "toy.csv").write_bytes(toy.csv())
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    library = client.import_library(tmp_path)
    assert [file.name for file in library.files] == [f"{tmp_path.name}/day 1/toy.csv"]
    assert np.array_equal(client.spectra(library, "beta")[0].y, toy.RATES["beta"])


def test_refusals_and_silence_are_one_exception(client):
    with pytest.raises(ServiceError, match="no design") as refusal:
        client.measure("design-0")
    assert refusal.value.status == 404
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with (
            Client(f"127.0.0.1:{unused.getsockname()[1]}") as nobody,
            pytest.raises(ServiceError, match="fewphoton serve"),
        ):
            nobody.instrument()


def test_ctrl_c_cancels_the_work(client, ids):
    def interrupt(work):
        raise KeyboardInterrupt

    client.simulator(realtime=True)
    client.on_progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        client.measure(ids.slow, mode="fixed")
    client.on_progress = None
    with pytest.raises(ServiceError, match="cancelled") as stopped:
        client.wait(client.get_run(client.runs(1)[0]))
    assert stopped.value.record.status == "cancelled"


def test_leaving_the_loop_stops_a_monitor(api, client, ids):
    for run in client.monitor(ids.design, interval_s=60):
        assert run.chemical == "alpha"
        break
    assert api.ok("GET", f"/monitors/{run.monitor_id}")["status"] == "cancelled"
