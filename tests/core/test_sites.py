"""Finding rates at any depth of a config."""

from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from dropsweep.core.sites import find_sites, rates_in

CONFIG = {
    "net": {
        "blocks": [{"dropout": 0.1, "width": 8}, {"dropout": 0, "width": 8}],
        "drop_rates": [0, 0.2],
        "dropout": {"attention": 0.3, "block_size": 7},
        "drop_path": {"p": 0.4, "scale": 0.5},
        "drop_layers": [0, 2],
        "betas": [0.9, 0.99],
    },
    "lr_drops": [0.5],
    "drop_last": True,
}


def test_rates_are_found_in_lists_and_dicts():
    assert rates_in(CONFIG) == {
        "net.blocks.0.dropout": 0.1,
        "net.blocks.1.dropout": 0,
        "net.drop_rates.0": 0,
        "net.drop_rates.1": 0.2,
        "net.dropout.attention": 0.3,
        "net.drop_path.p": 0.4,
    }


def test_naming_a_list_or_a_dict_names_all_its_entries():
    rates = rates_in(CONFIG, named=["net.betas"], fixed=["blocks", "drop_rates", "net.dropout"])
    assert list(rates) == ["net.drop_path.p", "net.betas.0", "net.betas.1"]


NAMES = st.sampled_from(["dropout", "drop_rates", "p", "head", "lr_drop"])
NODES = st.recursive(
    st.sampled_from([0, 0.25, 3, True, None, "text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(NAMES, NODES))
def test_a_sites_key_leads_to_its_rate_and_is_a_site_as_a_column_too(node):
    rates = rates_in(node, "model")
    config = OmegaConf.create({"model": node})
    assert {key: OmegaConf.select(config, key) for key in rates} == rates
    assert find_sites(rates, named=(), fixed=()) == list(rates)
