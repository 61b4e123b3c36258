import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kneesearch import InputError, load_spec
from kneesearch.spec.loading import built_in_specs, parse_overrides
from kneesearch.spec.reading import parse

LEAST = "data: {path: knees}\nmodel: {family: se_transformer}\n"


def load(tmp_path, text, *assignments, encoding="utf-8"):
    (tmp_path / "study.yaml").write_text(text, encoding=encoding)
    return load_spec(tmp_path / "study.yaml", overrides=parse_overrides(assignments))


def test_two_keys_are_enough(tmp_path):
    spec = load(tmp_path, LEAST)
    assert (spec.name, len(spec.seeds), spec.tune, spec.report.metric) == ("study", 5, None, "macro_f1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_exponents_are_numbers_even_in_choices(tmp_path, encoding):
    spec = load(tmp_path, LEAST + "tune: {space: {train.lr: {choice: [1e-3, 2E-4]}}}", encoding=encoding)
    assert spec.tune.space["train.lr"].choice == [0.001, 0.0002]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_reads_back(value):
    assert parse(repr(value)) == value


@given(st.text("ab:{}[]&*-, \n'\"!|>?#1e.", max_size=30))
def test_any_text_parses_or_is_refused_cleanly(text):
    try:
        value = parse(text)
    except ValueError as error:
        assert str(error)
    else:
        assert parse(yaml.safe_dump([value]).replace("\n...", "")) is not None


def test_set_reaches_every_depth(tmp_path):
    spec = load(
        tmp_path,
        LEAST + "tune: {space: {train.lr: {uniform: [0.1, 0.2]}, model.dropout: {uniform: [0, 0.5]}}}",
        "train.lr=1e-4",
        "seeds=[7, 8]",
        "model.se=off",
        "tune.space.train.lr.uniform=[0.3, 0.4]",
        "tune.space.model.dropout=null",
    )
    assert (spec.train.lr, spec.seeds, spec.model["se"]) == (1e-4, [7, 8], False)
    assert {key: value.uniform for key, value in spec.tune.space.items()} == {"train.lr": (0.3, 0.4)}


@pytest.mark.parametrize("split", ["70/10/20", "70:10:20", "[70, 10, 20]", "{train: 70, val: 10, test: 20}"])
def test_shares_as_people_write_them(tmp_path, split):
    assert load(tmp_path, LEAST, f"data.split={split}").data.split.val == 10


def test_fixed_words_in_any_letter_case(tmp_path):
    spec = load(tmp_path, LEAST, "train.optimizer=Adam", "ablation.design=Ladder", "report.metric=QWK")
    assert (spec.train.optimizer, spec.ablation.design, spec.report.metric) == ("adam", ["ladder"], "qwk")


def test_paths_are_relative_to_the_spec(tmp_path):
    (tmp_path / "knees").mkdir()
    assert load(tmp_path, LEAST).data.path == str((tmp_path / "knees").resolve())


BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n" for old, new in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("train: {epoch: 3}", "train: unknown key 'epoch'. Did you mean 'epochs'?"),
        ("sedes: [1]", "Did you mean 'seeds'?"),
        ("train: {lr: fast}", "train.lr: Input should be a valid number"),
        ("train: {lr: .nan}", "train.lr"),
        ("seeds: [1, 1]", "'1' is listed twice"),
        ("report: {metric: kapa}", "unknown metric 'kapa'"),
        ("ablation: {components: [se, lstm]}", "Did you mean 'bilstm'?"),
        ("ablation: {variants: {a: {se: 3}}}", "ablation.variants.a: se must be true or false"),
        ("ablation: {variants: {a: {model.widht: 3}}}", "Did you mean 'width'?"),
        ("report: {contrasts: [[full, bass]]}", "Did you mean 'base'?"),
        ("tune: {space: {lr: {uniform: [0, 1]}}}", "unknown setting 'lr'"),
        (
            "tune: {space: {train.lr: {uniform: [0, 1]}}}",
            "tune.space.train.lr: train.lr: Input should be greater",
        ),
        ("tune: {space: {train.lr: {log_uniform: [1, 0.1]}}}", "lower end first"),
        ("tune: {space: {model.se: {choice: [true, false]}}}", "no variant would tune it"),
        ("model: {family: cnn}", "line 3: 'model' is given twice"),
        ("train:\n\tlr: 1", "line 4: not valid YAML"),
        ("x: " + "[" * 30 + "]" * 30, "nested deeper"),
        ("x: &x [*x]", "more than the limit"),
        (BOMB, "more than the limit"),
        ("#" * 1_100_000, "larger than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_name_the_file_and_the_fix(tmp_path, more, message):
    with pytest.raises(InputError, match=r"study\.yaml") as raised:
        load(tmp_path, LEAST + more)
    assert message in str(raised.value)


@pytest.mark.parametrize("name", built_in_specs())
def test_built_in_specs_load_and_state_their_command_and_cost(name):
    spec = load_spec(name, data="knees")
    assert load_spec(spec) == spec
    header = built_in_specs()[name].read_text()
    assert f"kneesearch sweep {name}" in header
    assert "Cost:" in header
