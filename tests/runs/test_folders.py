import json
import os
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

import regcli
from regcli import InputError, RunError
from regcli.experiments.resolve import resolve
from regcli.runs.execute import Options, execute, redraw
from regcli.runs.summary import _paragraph
from regcli.runs.verify import verify


def test_repeating_a_run_changes_no_byte_wherever_it_goes(save, contents, tmp_path):
    folder = save().folder
    first = contents(folder)
    assert folder == Path("results/heatmap")
    assert {"heatmap.csv", "heatmap.png", "summary.md", "config.yaml", "manifest.json"} <= set(first)
    assert not any(str(tmp_path).encode() in data for data in first.values())
    assert save().folder == folder
    execute(resolve(None, folder / "config.yaml", {}), Options(out=Path("a/b"), jobs=2))
    assert contents(folder) == contents(Path("a/b")) == first
    assert [path.name for path in Path("results").iterdir()] == ["heatmap"]


def test_another_run_goes_beside_the_first(save, contents):
    first = contents(save().folder)
    beside = save({"seed": "1"}).folder
    assert (beside.parent.name, beside.name[:8], len(beside.name)) == ("results", "heatmap-", 14)
    assert save({"seed": "1"}).folder == beside
    assert contents(Path("results/heatmap")) == first


def test_a_run_from_other_library_versions_is_refreshed_in_place(save, rehash, contents):
    folder = save().folder
    fresh = contents(folder)
    rehash(folder, setup={"numpy": "2.0.0"}, matplotlib="3.9.0")
    assert contents(save().folder) == contents(folder) == fresh


@pytest.mark.parametrize(("name", "safe"), [("../x", "x"), ("$5 & 10%", "$5 & 10%"), ("..", "run")])
def test_a_name_stays_inside_results(save, name, safe):
    assert save({"name": name}).folder == Path("results", safe)


def test_out_refuses_other_work_and_force_keeps_the_users_files(save):
    out = Path("out")
    save({"format": "svg"}, out=out)
    (out / "notes.txt").write_text("mine")
    (out / "heatmap.png").write_text("mine too")
    with pytest.raises(InputError, match=r"other settings.*--force"):
        save({"seed": "1"}, out=out)
    outcome = save({"seed": "1"}, out=out, force=True)
    assert (out / "notes.txt").read_text() == "mine"
    assert (out / "heatmap.old.png").read_text() == "mine too"
    assert "heatmap.old.png" in outcome.warnings[-2]
    assert [path.name for path in out.glob("*.svg")] == ["heatmap.old.svg"]
    assert not verify(out, Options(jobs=1)).problems


def test_a_folder_of_other_files_is_left_alone(save):
    Path("results/heatmap").mkdir(parents=True)
    Path("results/heatmap/manifest.json").write_text("{}")
    with pytest.raises(InputError, match="it holds other files"):
        save(out=Path("results/heatmap"))
    with pytest.raises(InputError, match="this is a file"):
        save(out=Path("results/heatmap/manifest.json"))
    assert save().folder != Path("results/heatmap")


def test_the_working_folder_can_be_the_run_folder(save, monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    save(out=Path())
    save(out=Path())
    assert Path("heatmap.csv").exists()


def test_a_manifest_cannot_have_files_outside_its_folder_removed(save):
    folder = save().folder
    Path("precious").write_text("mine")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"]["../../precious"] = ""
    (folder / "manifest.json").write_text(json.dumps(manifest))
    save(out=folder, force=True)
    assert Path("precious").exists()


def test_a_failure_while_saving_leaves_the_earlier_run_whole(save, contents, monkeypatch):
    save(out=Path("runs/a"))
    before = contents(Path("runs"))
    writes = []

    def fill_up(descriptor):
        writes.append(descriptor)
        if len(writes) > 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(RunError, match="No space left"):
        save({"seed": "1"}, out=Path("runs/a"), force=True)
    assert contents(Path("runs")) == before


def test_redrawing_changes_only_the_figures_and_still_verifies(save, contents):
    folder = save({"sigma2": "0:1:0.5"}).folder
    before = contents(folder)
    redraw(folder, {})
    assert contents(folder) == before
    drawn = redraw(folder, {"format": "svg", "limit": "0.01"}).figures
    assert drawn == (folder / "heatmap.png", folder / "heatmap.svg")
    after = contents(folder)
    assert after["heatmap.csv"] == before["heatmap.csv"]
    assert after["heatmap.png"] != before["heatmap.png"]
    assert not verify(folder, Options(jobs=1)).problems


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-30],
        lambda data: b"".join(data.splitlines(True)[:-1]),
        lambda data: b"\xef\xbb\xbf" + data.replace(b",", b";"),
    ],
)
def test_a_damaged_table_is_named(save, damage):
    table = save().folder / "heatmap.csv"
    table.write_bytes(damage(table.read_bytes()))
    with pytest.raises(InputError, match=r"heatmap\.csv: it has changed"):
        redraw(table.parent, {})


def test_plot_takes_a_new_title_but_no_new_numbers_from_the_config(save):
    folder = save({"title": "Old words", "format": "svg"}).folder
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("Old words", "New words") + "# a remark of mine\n")
    redraw(folder, {})
    figure = regcli.load(folder).figures["heatmap"]
    assert "New words" in [text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))]
    assert "a remark of mine" in (folder / "config.old.yaml").read_text()
    assert not verify(folder, Options(jobs=1)).problems

    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    with pytest.raises(InputError, match=r"config\.yaml: a setting that changes the numbers"):
        redraw(folder, {})


def test_drawing_settings_work_in_a_run_in_plot_and_in_python(save):
    drawing = {"style": "dark", "size": "4x3", "each_panel": True}
    panels = {"panels": [{"title": "A"}, {"title": "B"}]}
    drawn, plain = save(panels | drawing, out=Path("a")).folder, save(panels, out=Path("b")).folder
    assert plain / "heatmap-2.png" in redraw(plain, drawing).figures
    assert (plain / "heatmap-2.png").read_bytes() == (drawn / "heatmap-2.png").read_bytes()
    figure = regcli.load(plain).figures["heatmap-1"]
    assert figure.get_size_inches().tolist() == [4, 3] and sum(figure.get_facecolor()[:3]) < 1
    for call in lambda given: redraw(plain, given), lambda given: regcli.run("heatmap", **given):
        with pytest.raises(InputError, match=r"absent\.mplstyle is not a file"):
            call({"style": "absent.mplstyle"})


def test_plot_takes_a_contenders_new_title(save):
    rivals = [{"degree": 1, "title": "Line"}, {"degree": 3}]
    folder = save({"contenders": rivals, "degree": None}).folder
    (folder / "config.yaml").write_text((folder / "config.yaml").read_text().replace("Line", "Straight"))
    before = (folder / "heatmap.png").read_bytes()
    redraw(folder, {})
    assert not verify(folder, Options(jobs=1)).problems
    assert (folder / "heatmap.png").read_bytes() != before


@pytest.mark.parametrize("again", ["plot", "run"])
def test_notes_in_the_summary_are_kept(save, again):
    summary = save().folder / "summary.md"
    summary.write_bytes(notes := summary.read_bytes() + b"My notes.")
    outcome = save() if again == "run" else redraw(summary.parent, {})
    assert summary.with_name("summary.old.md").read_bytes() == notes
    assert "summary.old.md" in outcome.warnings[-1]


def test_figures_that_plot_was_asked_for_outlive_the_same_run(save, contents):
    folder = save({"sigma2": "0:1:0.5"}).folder
    redraw(folder, {"format": "svg", "limit": "0.01"})
    asked = contents(folder)
    warnings = " ".join(save({"sigma2": "0:1:0.5"}).warnings)
    assert (folder / "heatmap.svg").read_bytes() == asked["heatmap.svg"]
    assert (folder / "heatmap.old.png").read_bytes() == asked["heatmap.png"]
    assert "heatmap.svg" in warnings and "heatmap.old.png" in warnings


def test_figures_that_outlived_one_run_are_set_aside_when_the_numbers_change(save):
    folder = save().folder
    redraw(folder, {"format": "svg"})
    save()
    save()
    save({"degree": "1,2"}, force=True)
    assert [path.name for path in folder.glob("*.svg")] == ["heatmap.old.svg"]


@pytest.mark.parametrize("again", ["plot", "force"])
def test_a_manifest_causes_no_deletion(save, rehash, again):
    folder = save().folder
    (folder / "notes.txt").write_text("mine")
    rehash(folder, files=[*json.loads((folder / "manifest.json").read_text())["files"], "notes.txt"])
    save({"seed": "1"}, force=True) if again == "force" else redraw(folder, {})
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_run_never_moves_its_own_input(points, contents):
    before = contents(Path())
    with pytest.raises(InputError, match=r"points\.csv: the run would overwrite its own input"):
        execute(resolve("fit", None, {"file": points}), Options(out=Path(), force=True))
    assert contents(Path()) == before


@pytest.mark.parametrize("held", ["manifest.json", "heatmap.csv", "config.yaml", "summary.md"])
def test_a_file_that_another_program_holds_open_leaves_the_earlier_run_whole(
    save, contents, monkeypatch, held
):
    folder, rename = save().folder, Path.replace
    (folder / "heatmap.png").write_text("mine")
    before = contents(Path())

    def as_on_windows(source, target):
        if folder / held in (source, target):
            raise PermissionError(13, "Permission denied", str(source))
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr("regcli.runs.checkpoint._SECONDS_APART", 1e9)
    with pytest.raises(RunError, match=f"close {held}"):
        save({"seed": "1", "title": "Another"}, force=True)
    assert contents(Path()) == before


def test_nothing_is_left_where_an_open_file_cannot_be_removed(save, monkeypatch):
    unlink = Path.unlink

    def as_on_windows(path, **options):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            raise PermissionError(13, "Permission denied") from None
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    save()
    assert [path.name for path in Path("results").iterdir()] == ["heatmap"]


def test_what_a_file_manager_leaves_is_no_work(save):
    Path("out").mkdir()
    for name in ".DS_Store", "Thumbs.db":
        Path("out", name).touch()
    assert save(out=Path("out")).folder == Path("out")


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("E_out < 2 at λ* = 1", "E_out < 2 at λ* = 1"),
        ("<b>x</b> &amp; [a](b)", r"\<b>x\</b> \&amp; \[a\](b)"),
        ("*a* _b_ `c` $5 #", r"\*a* \_b\_ \`c\` \$5 \#"),
        ("*a*:\n    *b*   1\n    c    22\nd", "\\*a\\*:\n\n    *b*   1\n    c    22\n\nd"),
        ("1. a\n  - b", "1\\. a  \n\\- b"),
    ],
)
def test_users_text_is_not_markup(text, markdown):
    assert _paragraph(text) == markdown
