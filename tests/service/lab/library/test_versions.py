"""A library is one line of versions, and a design knows when it has fallen behind."""

from concurrent.futures import ThreadPoolExecutor

from tests.service import toy
from tests.service.toy import problem

IN_NM = "Wavelength (nm),Counts\n" + "\n".join(f"{800 + step},{step % 7}" for step in range(99))


def add(api, library, content, name="more.csv", **fields):
    return api.post(f"/libraries/{library['id']}/files", files={"files": (name, content)}, data=fields)


def design_for(api, library, **request):
    model = api.make("/models", library_id=library["id"])
    return api.make("/designs", model_id=model["id"], exposure_s=0.1, n_masks=4, **request)


def test_of_changes_at_once_only_one_makes_the_next_version(api):
    library = api.library()
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda name: add(api, library, toy.csv({name: toy.STRANGER})), "wxyz"))
    assert sorted(reply.status_code for reply in replies) == [201, 409, 409, 409]
    newest = api.ok("GET", f"/libraries/{api.ok('GET', '/libraries/' + library['id'])['newest_id']}")
    assert (newest["version"], newest["n_chemicals"], newest["earlier_id"]) == (2, 4, library["id"])
    assert "already" in problem(add(api, newest, toy.csv()), 422)
    copy = api.ok("POST", f"/libraries/{library['id']}/versions", {"name": "a copy"})
    assert (copy["version"], copy["parent_id"], copy["copied_from"]) == (1, "", library["id"])


def test_spectra_that_cannot_be_learned_from_are_named_before_they_are_saved(api):
    library, before = api.library(), api.ok("GET", "/libraries", count=True)["total"]
    assert "ink.csv: the axis is in nm" in problem(add(api, library, IN_NM, "ink.csv"), 422)
    assert "little or none" in problem(api.upload(toy.csv(x=toy.CENTRES + 1500), only_usable="true"), 422)
    assert api.ok("GET", "/libraries", count=True)["total"] == before
    assert "in nm" in api.library(IN_NM)["warnings"][0]
    assert add(api, library, IN_NM, "ink.csv", laser_nm="785").json()["warnings"] == []


def test_a_rebuild_takes_the_newest_version_and_keeps_its_name_settings_and_choice_of_chemicals(api):
    library = api.library()
    whole = design_for(api, library, name="All of them", run_settings={"confidence": 0.9, "expect": "ALPHA"})
    some = design_for(api, library, chemicals=["beta", "Gamma"])
    newer = add(api, library, toy.csv({"delta": toy.STRANGER})).json()
    api.ok("POST", f"/libraries/{newer['id']}/versions", {"relabel": {"chemical": "gamma", "to": "gimel"}})
    assert api.ok("GET", f"/designs/{whole['id']}")["outdated"] == ["Its library has a newer version."]

    rebuilt = [api.make(f"/designs/{design['id']}/rebuild") for design in (whole, some)]
    chemicals = [api.ok("GET", f"/models/{design['model_id']}")["chemicals"] for design in rebuilt]
    assert chemicals == [["alpha", "beta", "gimel", "delta"], ["beta", "gimel"]]
    assert (api.ok("GET", f"/designs/{whole['id']}")["replaced_by"], rebuilt[0]["outdated"]) == (rebuilt[0]["id"], [])
    run = api.make("/runs", design_id="all of them")
    assert (run["design_id"], run["target_confidence"], run["outcome"]) == (rebuilt[0]["id"], 0.9, "pass")
    assert api.make("/runs", design_id="all of them", expect="")["outcome"] == ""


def test_renaming_hiding_and_deleting_leave_a_stored_run_whole(api):
    library = api.library(name="short-lived")
    used, unused = design_for(api, library), design_for(api, library)
    run = api.make("/runs", design_id=used["id"])
    for path in (f"/libraries/{library['id']}", f"/models/{used['model_id']}", f"/designs/{used['id']}"):
        assert "Hide it instead" in problem(api.delete(path), 409)
        api.ok("PATCH", path, {"name": "put away", "hidden": True})
        kind = path.rpartition("/")[0]
        assert [len(api.ok("GET", kind, name="put away", hidden=also)["items"]) for also in (False, True)] == [0, 1]
    for path in (f"/designs/{unused['id']}", f"/models/{unused['model_id']}"):
        assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)
    twin = api.library()  # it shares the stored spectra
    assert api.delete(f"/libraries/{twin['id']}").status_code == 204
    assert len(api.ok("GET", f"/libraries/{library['id']}/spectra")["spectra"]) == 3
    assert api.ok("GET", f"/runs/{run['id']}") == run


def test_the_typical_time_agrees_with_real_runs(api, ids):
    typical, clock_s = api.ok("GET", f"/designs/{ids.design}/typical"), []
    for rates in [*toy.RATES.values()] * 3:
        api.show(rates)
        clock_s.append(api.make("/runs", design_id=ids.design)["clock_s"])
    assert 0.5 < typical["clock_s"] / sorted(clock_s)[4] < 2
