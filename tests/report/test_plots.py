import pandas as pd
import pytest
from simulation import SMALL_SWEEP, Simulation, small_history
from support import ROOT, table

from dropsweep import DropsweepError, plots

RESULTS = table(SMALL_SWEEP)


def drawn(figure, label):
    """The x and y of the dots or of the line that has this label in the first panel."""
    axes = figure.axes[0]
    artists = [*axes.collections, *axes.lines]
    (artist,) = [artist for artist in artists if artist.get_label() == label]
    if artist in axes.lines:
        return artist.get_xydata().tolist()
    return artist.get_offsets().tolist()


def test_the_map_shows_each_trial_at_its_rates():
    figure = plots.gap_map(RESULTS)
    assert drawn(figure, "winner") == [[0.5, 0.4]]
    assert drawn(figure, "below the floor") == [[0.7, 0.6]]
    assert drawn(figure, "failed") == [[0.3, 0.9]]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_other_plots_show_the_rules_numbers():
    tradeoff = plots.tradeoff(RESULTS)
    assert drawn(tradeoff, "Pareto front") == [[0.86, 0.08], [0.875, 0.12], [0.885, 0.18]]
    assert [score for score, _ in drawn(tradeoff, "floor")] == pytest.approx([0.87, 0.87])
    best_so_far = drawn(plots.search_progress(RESULTS), "best so far")
    assert [gap for _, gap in best_so_far] == [0.12] * 3
    assert drawn(plots.effect(RESULTS, "dropout2"), "winner") == [[0.4, 0.12]]


def test_curves_are_means_over_a_settings_trials():
    curves = plots.learning_curves(RESULTS, small_history())
    assert drawn(curves, "no dropout, test") == [[1, 2], [2, 1.5]]
    assert drawn(curves, "winner, test") == [[1, 4], [2, 3.5]]
    assert drawn(plots.training(small_history(), trial=2), "test loss") == [[1, 3], [2, 2.5]]


def test_a_plot_is_of_one_sweep():
    with pytest.raises(DropsweepError, match="Filter it first"):
        plots.gap_map(pd.concat([RESULTS, table(SMALL_SWEEP, "another")]))


def test_bare_frames_of_format_1_can_be_plotted():
    results = pd.read_csv(ROOT / "tests/format_1/results.csv")
    floor = drawn(plots.tradeoff(results), "floor")
    assert [score for score, _ in floor] == pytest.approx([0.606, 0.606])
    history = pd.read_csv(ROOT / "tests/format_1/history.csv")
    assert len(drawn(plots.training(history), "test accuracy")) == 20


def test_the_fitted_curve_follows_the_landscape():
    results = table(Simulation(gain=0.3, trials=30, sites=("model.drop",)).rows)
    _, loss_panel = plots.gap_map(results).axes
    rates, losses = loss_panel.lines[0].get_data()
    assert losses == pytest.approx(1 - 0.3 * (1 - (rates / 0.4 - 1) ** 2), abs=0.02)
