"""Reading a result from what a program has printed."""

import json
import math
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dropsweep.system import printed
from dropsweep.trainers.command.output import Unreadable, last_json, number_after


@pytest.fixture
def output(tmp_path):
    def write(content):
        path = tmp_path / "output.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("| epoch 1 | valid loss  5.52 | ppl 250\n| epoch 2 | valid loss  4.25 | ppl 70\n", 4.25),
        ("valid loss: 1e-3\n", 0.001),
        ("valid loss=-2.5E+01, acc=0.9", -25),
        ("valid loss .5.", 0.5),
        ("valid loss 3, done", 3),
        ('{"valid loss": 0.25}', 0.25),
        ("│ valid loss │ 0.125 │", 0.125),
        ("valid loss tensor(0.75, device='cuda:0')", 0.75),
        ("valid loss: 12.5%", 0.125),
        ("valid loss: 30/40 (75%)", 0.75),
        ("valid loss inf", math.inf),
        (" 10%|#  | valid loss=0.9]\r100%|###| valid loss=0.3]\r\n", 0.3),
        ("\x1b[1;32mvalid\x1b[0m loss: \x1b[38;5;9m0.7\x1b[0m\n", 0.7),
        ("valid loss 0.5\ninvalid loss 9\nvalid loss_sd 8\nvalid losses 7\n", 0.5),
        ("valid loss 0.5\nThe valid loss improved, saving 3 files\nvalid loss:\n", 0.5),
        ("train loss nan valid loss 0.6\ntime 5s valid loss 0.5\nfinal valid loss 0.4", 0.4),
        (b"\xff\x00\xfe valid loss 0.2\n\x00\x80", 0.2),
    ],
)
def test_the_number_after_a_label(output, text, number):
    assert number_after("valid loss", output(text)) == number


@pytest.mark.parametrize("spelling", ["nan", "NaN", "-nan"])
def test_an_earlier_number_does_not_stand_in_for_nan(output, spelling):
    assert math.isnan(number_after("loss", output(f"loss 0.5\nloss {spelling}\n")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no number after 'loss'"),
        ("val_loss 0.5", "no number after 'loss'"),
        ("train loss 0.1 valid loss 0.3", "both in 'train loss' and in 'valid loss'"),
        ("val/loss=0.3\ntrain/loss=0.1", "both in 'val/loss' and in 'train/loss'"),
        ("loss: 0.5\nloss: None", "'None' after its last 'loss'"),
        ("loss 0.5\nloss 0,35", "'0,35'"),
        ("loss 1.2.3", "'1.2.3'"),
        ("loss 0.3/0.5", "'0.3/0.5'"),
        ("loss 12ms", "'12ms'"),
        ("loss: 1/0", "'1/0'"),
    ],
)
def test_what_is_in_doubt_is_refused(output, text, cause):
    with pytest.raises(Unreadable, match=cause):
        number_after("loss", output(text))


def test_any_float_is_read_back_exactly(output):
    # A trial in this process may have told the CPU to flush subnormal numbers to 0.
    floats = st.floats(allow_nan=False, allow_subnormal=False)

    @given(floats, st.sampled_from(["{!r}", "{:.17e}", "{:+.17G}"]))
    def check(number, form):
        assert number_after("a (b)+", output(f"a (b)+ {form.format(number)}, next")) == number

    check()


def test_the_last_line_of_json(output):
    text = '{"test_loss": 0.9}\n50%|## |\r100%|###| {"test_loss": 0.3} ok\n{"saved": 1}\nWarning\n'
    assert last_json(output(text)) == {"test_loss": 0.3}
    with pytest.raises(Unreadable, match="no whole JSON dict"):
        last_json(output('{"test_loss": 0.9}\n{"test_loss": 0.'))


def test_no_line_is_lost_or_cut_between_passages(output, monkeypatch):
    monkeypatch.setattr(printed, "_BLOCK_BYTES", 4)
    monkeypatch.setattr(printed, "_LONGEST_LINE_BYTES", 12)

    @given(st.lists(st.one_of(st.text("ab", min_size=1, max_size=12), st.just("x" * 30))))
    def check(lines):
        passages = list(printed.passages_from_the_end(output("\n".join(lines))))
        found = b"\n".join(reversed(passages)).decode().split()
        assert found == [line for line in lines if "x" not in line]

    check()


def test_a_huge_output_takes_little_memory(output, monkeypatch):
    monkeypatch.setattr(printed, "_BLOCK_BYTES", 2**14)
    monkeypatch.setattr(printed, "_LONGEST_LINE_BYTES", 2**17)
    result = {"test_loss": 0.5, "holdout_loss": [0.25] * 10_000}
    path = output(json.dumps(result).encode() + b"\n" + bytes(2**22) + b"step\n" * 2**19)
    tracemalloc.start()
    try:
        assert last_json(path) == result
        assert printed.last_lines(path) == ["step"] * 15
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_the_end_of_an_output_is_as_a_terminal_left_it(output):
    path = output("1%\r50%\r\x1b[32m100%\x1b[0m\r\n\nno postgresql://me:secret@db\n")
    assert printed.last_lines(path) == ["100%", "no postgresql://me:***@db"]
