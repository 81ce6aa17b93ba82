"""The catalog, and its short names."""

import pytest


@pytest.fixture
def catalog(nopal):
    return nopal.json("list", "--catalog")["catalog"]


def test_every_entry_is_complete_and_shown(nopal, catalog):
    shown = {line.split()[0]: line for line in nopal.run("list", "--catalog").splitlines()[1:]}
    assert list(shown) == [model["name"] for model in catalog]
    for model in catalog:
        assert model.get("draft_model", model["id"]) in [other["id"] for other in catalog]
        assert list(model)[:7] == ["name", "id", "task", "parameters", "license", "checked", "note"]
        assert all(model[key] in shown[model["name"]] for key in ("task", "license", "checked"))


def test_every_short_name_stands_for_its_hub_id(nopal, catalog):
    for model in catalog:
        assert f"{model['id']} is not on this machine" in nopal.error("download", model["name"].upper())


def test_a_path_wins_over_a_short_name(nopal, tiny):
    nopal.write("smollm2-135m", tiny.read_bytes())
    assert nopal.json("inspect", "smollm2-135m")["bytes"] == tiny.stat().st_size


def test_an_unknown_name_points_to_the_catalog(nopal):
    assert "nopal list --catalog" in nopal.error("run", "needle", "-p", "Hi")


def test_what_has_been_run_is_recommended_first(catalog):
    order = ["real weights", "a smaller size", "random weights"]
    # A drafter is not chosen from a list: its model names it.
    for task in {model["task"] for model in catalog} - {"drafting"}:
        ranks = [order.index(model["checked"]) for model in catalog if model["task"] == task]
        assert ranks == sorted(ranks) and ranks[0] == 0
