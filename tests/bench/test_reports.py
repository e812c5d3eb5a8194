"""Reports of made-up runs, whose answers are known."""

import json
from html.parser import HTMLParser

import pytest

from compare.bench import analysis
from compare.bench.reports import contrast, wording
from compare.bench.reports.document import read_run, to_document
from compare.bench.reports.page import page
from compare.bench.results import Heading, Machine, Outcome, Run, Timing
from compare.errors import BadInput


def made_up(text="net", devices=("cpu", "gpu"), slowdown=1.0):
    """The CPU takes 1 ms a row and the GPU 100 ms for any number, so they cross at 100 rows."""
    run = Run(Machine(text, 2, 2, text, text, {text: text}, {text: text}), text, text)
    for rows in (10, 1000):
        seconds = {"cpu": rows / 1000 * slowdown, "gpu": 0.1}
        timings = [Timing(text, "ours", device, detail=text, samples=[seconds[device]] * 6) for device in devices]
        timings.append(Timing("peer", "peer", "cpu", "timed out", text))
        heading = Heading(f"{text}, {rows}", text, series=text, axis="rows", size=rows, flops=rows * 10**6)
        run.cases.append(Outcome(text, heading, timings, {"cpu": 4e9}, [text]))
    return run


def saved(run, path):
    path.write_text(json.dumps(to_document(run)))
    return path


def test_the_size_from_which_the_gpu_wins():
    (found,) = analysis.crossovers(made_up().cases)
    assert (found.winner, found.size, found.seconds) == ("the GPU", pytest.approx(100), pytest.approx(0.1))
    assert analysis.crossovers(made_up(slowdown=100).cases) == []


def test_the_table_shows_the_share_of_the_rate_and_who_got_no_time():
    lines = wording.as_lines(wording.section(made_up().cases[1]))
    assert lines[1].split() == ["net", "1.00", "s", "baseline", "25%"]
    assert "  - peer: timed out: net" in lines
    assert "  - net on GPU vs net: 10.0x faster (10.0-10.0)" in lines


def test_a_saved_run_reads_back_the_same(tmp_path):
    assert read_run(saved(made_up(), tmp_path / "run.json")) == made_up()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"format"', '"kind"', "not a saved run"),
        ("}]}", "", "not JSON"),
        ("[0.01, ", "[0, ", "no time"),
        ("[0.01, ", "[NaN, ", "samples"),
        ("[0.01, ", '["0.01", ', "samples"),
        ('"ours"', '"mine"', "role"),
        ('"timings"', '"times"', "timings"),
    ],
)
def test_a_damaged_run_is_refused_by_cause(tmp_path, old, new, message):
    path = saved(made_up(), tmp_path / "run.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(BadInput, match=message):
        read_run(path)


def test_two_runs_are_compared_within_and_across_devices():
    laptop, server = made_up(devices=["cpu"], slowdown=2).cases[1], made_up().cases[1]
    speeds = {change.label: change.ratio.speed for change in contrast.changes(laptop, server)}
    assert speeds == pytest.approx({"net": 2, "net, CPU to GPU": 20, "fastest of ours": 20})
    assert {change.ratio.verdict for change in contrast.changes(server, server)} == {"no difference"}


@pytest.mark.parametrize("count", [1, 2])
def test_the_page_is_self_contained_and_text_stays_text(count):
    text = '"><script>alert(1)</script><img src=x> $\\nonsense$'
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attrs: tags.append((tag, dict(attrs))), words.append
    parser.feed(page([made_up(text)] * count))
    assert not {"script", "link"} & {tag for tag, _ in tags}
    assert [attrs["src"][:18] for _, attrs in tags if "src" in attrs] == ["data:image/svg+xml"]
    assert text in words


def test_the_command_shows_draws_and_compares_saved_runs(bench, tmp_path):
    saved(made_up("net\x1b[2J"), tmp_path / "a.json")
    saved(made_up("net\x1b[2J", slowdown=3), tmp_path / "b.json")
    shown = bench("a.json", "--plot", "curves.png")
    assert "the GPU overtakes the CPU at about 100 rows" in shown.stdout
    assert r"net\x1b[2J" in shown.stdout
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    change = bench("a.json", "b.json", "--json").document["cases"][0]["changes"][0]
    assert (change["speed"], change["verdict"]) == (pytest.approx(1 / 3), "slower")
    saved(made_up("other"), tmp_path / "c.json")
    assert "no case in common" in bench("a.json", "c.json").stderr
