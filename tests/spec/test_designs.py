import pytest
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import load_spec
from kneesearch.spec.designs import design_of

COMPONENTS = st.lists(
    st.sampled_from(["se", "transformer", "bilstm", "bigru", "flip", "clahe"]),
    min_size=1,
    max_size=4,
    unique=True,
)


def design(**ablation):
    return design_of(load_spec({"model": {"family": "se_transformer"}, "ablation": ablation}, data="x"))


def on(made, name):
    return {part for part, is_on in made.switched(made.variants[name].settings).items() if is_on}


@given(COMPONENTS)
def test_a_ladder_adds_one_component_a_step(components):
    made = design(design="ladder", components=components)
    assert len(made.variants) == len(components) + 1
    assert [on(made, c.variant) - on(made, c.reference) for c in made.contrasts] == [{name} for name in components]
    unlisted = {"se", "transformer", "bilstm", "bigru"} - set(components)
    assert all(variant.settings.model[name] for variant in made.variants.values() for name in unlisted)


@given(COMPONENTS)
def test_leave_one_out_compares_the_full_model_with_each(components):
    made = design(design="leave_one_out", components=components)
    assert {c.variant for c in made.contrasts} == {"full"}
    assert [set(components) - on(made, c.reference) for c in made.contrasts] == [{name} for name in components]


@given(COMPONENTS)
def test_a_factorial_recovers_planted_effects(components):
    made = design(design="factorial", components=components)
    first_two = set(components[:2]) if len(components) > 1 else {"none"}
    score = {
        name: 0.5 + 0.1 * (components[0] in on(made, name)) + 0.04 * (first_two <= on(made, name))
        for name in made.variants
    }
    found = {c.variant: sum(weight * score[name] for name, weight in c.weights.items()) for c in made.contrasts}
    expected = dict.fromkeys(found, 0.0) | {f"{components[0]} on": 0.1}
    if len(components) > 1:
        expected |= {
            f"{components[0]} on": 0.12,
            f"{components[1]} on": 0.02,
            " with ".join(components[:2]): 0.04,
        }
    assert len(found) == len(components) * (len(components) + 1) // 2
    assert found == pytest.approx(expected)


@given(COMPONENTS)
def test_designs_share_their_common_variants(components):
    made = design(design=["ladder", "leave_one_out", "factorial"], components=components)
    assert len({frozenset(on(made, name)) for name in made.variants}) == len(made.variants) == 2 ** len(components)


def test_a_baseline_of_another_family_starts_from_its_own_defaults():
    made = design(components=[], baselines={"plain": {"model": {"family": "cnn"}, "flip": False}})
    settings = made.variants["plain"].settings
    assert ("se" in settings.model, settings.augment.flip) == (False, False)
    assert [(c.variant, c.reference) for c in made.contrasts] == [("full", "plain")]
