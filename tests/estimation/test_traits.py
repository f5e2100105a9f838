import pytest

from scheduler.estimation.traits import MOST_TRAITS, traits_of


@pytest.mark.parametrize(
    ("value", "traits"),
    [
        (3, {"x": 3.0}),
        (True, {"x": 1.0}),
        (" 1E3", {"x": 1000.0}),
        ("B3LYP", {"x": "b3lyp"}),
        ("nan", {"x": "nan"}),
        ("sleep  5", {"x": "sleep 5", "x length": 2.0, "x number": 5.0}),
        (["sleep", 5], {"x": "sleep 5", "x length": 2.0, "x number": 5.0}),
        ("Steps=50", {"x": "steps=50", "x steps=": 50.0}),
        ([1, 2], {"x": "1 2", "x length": 2.0}),
        ({"B": 1}, {"x": '{"b": 1}'}),
        (None, {}),
        ("", {}),
        (10**400, {}),
        (float("nan"), {}),
    ],
)
def test_a_value_becomes_numbers_and_words(value, traits):
    assert traits_of("", {"x": value}, {}) == traits


def test_long_texts_are_short_and_stay_apart():
    first, second = (traits_of("", {"x": "a" * 5000 + end}, {})["x"] for end in "bc")
    assert first != second and len(first) < 20


def test_the_method_and_features_outlast_a_flood_of_parameters():
    traits = traits_of("Opt", {f"p{n}": n for n in range(500)}, {"atoms": 9})
    assert len(traits) == MOST_TRAITS
    assert (traits["method"], traits["atoms"]) == ("opt", 9.0)
