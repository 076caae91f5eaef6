"""A run folder is never half overwritten, and the user's own files in it are safe."""

import json
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from bench import BadInput
from bench.reports.folder import check_writable, read_run, write_run
from bench.reports.run import COLUMNS, Run

pytestmark = pytest.mark.usefixtures("no_report")


def extra(name):
    return lambda folder: (folder / name).write_text(name)


def doubled(run):
    tables = run.tables | {"scores": run.scores.assign(value=2 * run.scores["value"])}
    return Run(run.manifest.model_copy(update={"name": "doubled"}), tables)


def test_a_run_reads_back_whole_and_names_no_folder_of_this_machine(study):
    written = study.run().run
    read = read_run(study.out)
    assert read.manifest == written.manifest
    assert {name: list(table) for name, table in read.tables.items()} == COLUMNS
    pd.testing.assert_frame_equal(read.scores, written.scores)
    assert str(study.folder) not in (study.out / "run.json").read_text()


def test_only_files_that_a_run_wrote_are_replaced_or_deleted(study):
    run = study.run().run
    write_run(run, study.out, extra("old.tex"))
    (study.out / "notes.txt").write_text("mine")
    (study.out / "gallery" / "photo.jpg").write_text("mine")
    write_run(doubled(run), study.out)
    assert not (study.out / "old.tex").exists()
    with pytest.raises(BadInput, match=r"notes\.txt"):
        write_run(run, study.out, extra("notes.txt"))
    assert (
        (study.out / "notes.txt").read_text() == (study.out / "gallery" / "photo.jpg").read_text() == "mine"
    )
    assert read_run(study.out).manifest.name == "doubled"


@pytest.mark.parametrize("name", ["report.html", "pairs.csv", "run.json", "scores.parquet"])
def test_a_users_file_with_one_of_our_names_is_refused_before_any_work(study, name):
    study.out.mkdir()
    (study.out / name).write_text("{}")
    with pytest.raises(BadInput, match=name):
        study.run()
    assert study.calls() == {} and (study.out / name).read_text() == "{}"


def test_a_manifest_cannot_have_files_deleted_outside_its_folder(study):
    run = study.run().run
    manifest = json.loads((study.out / "run.json").read_text())
    manifest["files"] |= {"../helper.py": 1, str(study.folder / "models.py"): 1}
    (study.out / "run.json").write_text(json.dumps(manifest))
    write_run(run, study.out)
    assert (study.folder / "helper.py").exists() and (study.folder / "models.py").exists()


@pytest.mark.parametrize("moves", range(len(COLUMNS) + 1))
def test_a_writer_that_dies_while_moving_files_in_leaves_a_whole_run(study, monkeypatch, moves):
    new = doubled(study.run().run)
    done, replace = count(), Path.replace

    def dying(path, target):
        if next(done) >= moves:
            raise SystemExit
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        write_run(new, study.out)
    read = read_run(study.out)
    assert read.manifest.name == "doubled"
    pd.testing.assert_frame_equal(read.scores, new.scores)


def test_damage_and_later_formats_are_named(study):
    study.run()
    scores = study.out / "scores.parquet"
    content = bytearray(scores.read_bytes())
    content[100:400] = bytes(300)
    scores.write_bytes(content)
    with pytest.raises(BadInput, match=r"scores\.parquet.*damaged"):
        read_run(study.out)
    assert set(study.run().scores["status"]) == set(read_run(study.out).scores["status"]) == {"ok"}
    (study.out / "run.json").write_text('{"format": 99}')
    for opening in (read_run, check_writable):
        with pytest.raises(BadInput, match="format 99"):
            opening(study.out)
