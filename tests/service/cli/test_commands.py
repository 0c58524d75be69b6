import json
import re

import pytest

from fewphoton.schemas.run_options import RunOptions
from tests.service import toy


def test_the_whole_job_takes_the_newest_of_each_record(fewphoton, tmp_path):
    name = "[bold]a[/oops]"
    (tmp_path / "toy.csv").write_bytes(toy.csv({name: toy.STRANGER, **toy.RATES}))
    assert name in fewphoton(f"import '{tmp_path / 'toy.csv'}'")
    assert "4 chemicals" in fewphoton("learn")
    assert "best match right" in fewphoton("design --n-masks 6 --exposure-s 0.1")
    fewphoton(f"sample '{name}'")
    assert fewphoton("measure --sample 'vial\x1b[2J' --meta well=D4").startswith(name)
    (row,) = fewphoton("runs list --meta well=D4 --since 2020-01-01").splitlines()[1:]
    assert r"vial\u001b[2J" in row
    assert "(simulated)" in row
    assert json.loads(fewphoton("runs show --json"))["id"] == row.split()[0]
    lines = fewphoton("monitor --interval-s 0 --max-runs 3 --json").splitlines()
    assert [json.loads(line)["chemical"] for line in lines] == [name] * 3
    assert "5 chemicals" in fewphoton("scan --add-as delta")
    assert json.loads(fewphoton("scan --blank --new-library mine --json"))["blanks"] == ["blank"]


@pytest.mark.parametrize("command", ["measure", "monitor --max-runs 1"])
def test_every_option_of_a_run_is_on_the_command_line(fewphoton, api, ids, command):
    listed = fewphoton(f"{command} --help")
    assert all(f"--{name.replace('_', '-')}" in listed for name in RunOptions.model_fields.keys() - {"metadata"})
    shown = json.loads(fewphoton(f"{command} --design {ids.design} --precision 0.03 --notes wet --closed-set --json"))
    run = api.ok("GET", f"/runs/{shown['id']}")
    assert (run["precision"], run["notes"], run["closed_set"]) == (0.03, "wet", True)


def test_json_is_the_reply_of_the_api(fewphoton, api, ids):
    shown = json.loads(fewphoton(f"measure --design {ids.design} --json"))
    assert shown == api.ok("GET", f"/runs/{shown['id']}")


def test_only_a_pass_exits_with_zero(fewphoton, api, ids):
    measure = f"measure --design {ids.design} --expect"
    assert fewphoton(f"{measure} alpha --max-impurity 0.1").startswith("PASS as alpha")
    assert fewphoton(f"{measure} beta", 3).startswith("FAIL as beta: alpha")
    assert fewphoton(f"{measure} alpha --max-exposure-s 1e-5", 4).startswith("UNDECIDED")
    fewphoton(f"sample alpha=0.65 beta=0.35 --library {ids.library}")
    assert re.match(r"mixture of \d+% alpha, \d+% beta", fewphoton(f"measure --design {ids.design}"))


def test_one_of_a_kind_is_singular(fewphoton, ids, tmp_path):
    (tmp_path / "one.csv").write_bytes(toy.csv({"alpha": toy.RATES["alpha"]}))
    assert "1 spectrum of 1 chemical:" in fewphoton(f"import '{tmp_path / 'one.csv'}'")
    assert " 1 mask in" in fewphoton(f"design --model {ids.model} --method random --n-masks 1 --exposure-s 0.01")


def test_a_sweep_prints_a_row_for_each_point(fewphoton, ids):
    lines = fewphoton(f"sweep --model {ids.model} --method random --n-masks 2 --n-masks 3 --exposure-s 0.01")
    assert [line.split()[1] for line in lines.splitlines()[2:]] == ["2", "3"]


def test_errors_are_one_line(fewphoton, api, ids, tmp_path):
    assert fewphoton(f"sample alfa --library {ids.library}", 1).startswith("Error: The library has no 'alfa'")
    assert "Cannot listen" in fewphoton(f"serve --data-dir '{tmp_path}' --port {api.base_url.port}", 1)
    assert "KEY=VALUE" in fewphoton("runs list --meta well", 2)


def test_the_demo_names_the_solvents_and_not_the_stranger(fewphoton):
    text = fewphoton("demo")
    answers = dict(line.split()[:2] for line in text.partition("photons counted")[2].splitlines()[1:11])
    assert answers.pop("dioxane") == "unknown"
    assert answers == {name: f"{name}," for name in answers}
    assert len(answers) == 9
    assert "synthetic" in text
