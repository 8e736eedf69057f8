from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from dropsweep.config.overrides import quoted
from dropsweep.config.shell_text import with_text_quoted
from dropsweep.storage.config_file import config_yaml, read_config

PIECES = [*"\\\"' ,()[]{}$=:é1a", "${", "${x}", "null"]
TEXT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


def value_of(override):
    parsed = OverridesParser.create().parse_override(override)
    return OmegaConf.create({"key": parsed.value()}).key


@given(TEXT)
def test_any_text_survives_an_override_and_a_saved_config(tmp_path_factory, text):
    assert value_of(f"key={quoted(text)}") == text
    path = tmp_path_factory.mktemp("saved") / "config.yaml"
    path.write_text(config_yaml({"key": [text]}))
    assert OmegaConf.load(path).key[0] == read_config(path)["key"][0] == text


@given(st.text("é1a.-()%/ ", min_size=1, max_size=8))
@example("1.50")
@example("true")
def test_a_columns_name_is_taken_as_typed(name):
    assert value_of(with_text_quoted(f"data.target={name}", is_sweep=True)) == name


def test_hydras_own_grammar_is_left_alone():
    for override in (
        "data.path=a.csv,b.csv",
        "data.path=${oc.env:HOME}/a.csv",
        'data.target="a b"',
        "data.group=null",
    ):
        assert with_text_quoted(override, is_sweep=True) == override
    names = with_text_quoted("data.drop=[größe (m), b]", is_sweep=True)
    assert value_of(names) == ["größe (m)", "b"]


def test_an_output_folder_may_be_under_home(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    override = with_text_quoted("hydra.run.dir=~/my runs", is_sweep=False)
    assert value_of(override) == "/home/me/my runs"
