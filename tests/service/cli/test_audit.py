import json
import math

import pytest

from tests.service import toy


def test_the_audit_flags_a_drifted_instrument_and_not_a_sound_one(fewphoton, api, ids):
    def measure(day, drift_cm1, by_name):
        for chemical, bands in toy.BANDS.items():
            for brightness in (0.5, 0.7, 1, 1, 1.3, 1.6):
                api.show(toy.spectrum(bands, toy.CENTRES - drift_cm1), brightness=brightness)
                tags = [{"key": "day", "value": day}] + [{"key": "known", "value": chemical}] * (not by_name)
                sample = chemical.upper() if by_name else "vial"
                api.make("/runs", design_id=ids.design, mode="fixed", sample=sample, metadata=tags)

    audit = f"audit --design {ids.design} --runs-per-chemical 6"
    tags = {"key": "day", "value": "monday"}
    unnamed = api.make("/runs", design_id=ids.design, mode="fixed", metadata=tags)
    assert "not named as one of the model's chemicals: 1" in fewphoton(f"{audit} --meta day=monday", 1)

    measure("monday", 0, by_name=True)
    api.make("/runs", design_id=ids.design, sample="alpha", metadata=tags)  # adaptive
    measure("friday", 30, by_name=False)
    assert fewphoton(audit).startswith("The model is stale: ")
    sound = json.loads(fewphoton(f"{audit} --meta day=monday --json"))
    assert (sound["stale"], sound["n_runs"], sound["accuracy"], sound["simulated"]) == (False, 18, 1, True)
    assert sound["ceiling_bits"] == pytest.approx(math.log2(3))
    # These samples vary less than the model allows, so they tell at least as much as it predicts.
    assert 0.5 < sound["predicted_bits"] < sound["measured_bits"] + 2 * sound["predicted_spread_bits"]
    assert unnamed["id"] not in sound["run_ids"]
    assert {api.ok("GET", f"/runs/{run_id}")["mode"] for run_id in sound["run_ids"]} == {"fixed"}
