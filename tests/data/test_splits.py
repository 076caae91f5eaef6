import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.core import BadInput
from bench.data.dataset import Dataset
from bench.data.selection import planned_rows
from bench.data.settings import DataSettings
from bench.data.splits import joined, split
from bench.data.table import read_labels


def frame(labels, groups, digests=None):
    ids = [f"i{number}" for number in range(len(labels))]
    return pd.DataFrame({"image": ids, "label": labels, "group": groups, "digest": digests or ids}, dtype=str)


@given(
    rows=st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 20), st.integers(0, 60)), min_size=1),
    rule=st.sampled_from(["grouped", "random"]),
    seed=st.integers(0, 9),
)
def test_no_leak_and_no_dependence_on_order(rows, rule, seed):
    table = frame(*zip(*rows, strict=True))
    result, _ = split(table, DataSettings(split=rule), seed)
    for whole in ["digest", "group"] if rule == "grouped" else ["digest"]:
        assert result.groupby(table[whole])["split"].nunique().max() == 1
    assert result.groupby("digest")["group"].nunique().max() == 1
    assert result.equals(split(table[::-1], DataSettings(split=rule), seed)[0][::-1])


def test_shares_hold_in_each_class_when_groups_mix_classes():
    rng = np.random.default_rng(0)
    table = frame(rng.choice(list("abc"), 3000, p=[0.05, 0.25, 0.7]), rng.integers(0, 900, 3000))
    first, second = (split(table, DataSettings(), seed)[0] for seed in (0, 1))
    shares = pd.crosstab(first["label"], first["split"], normalize="index")
    assert np.abs(shares[["train", "validation", "test"]] - [0.72, 0.08, 0.2]).max(axis=None) < 0.01
    assert (first["split"] != second["split"]).mean() > 0.3


def test_small_classes_train_first_then_test_then_validate():
    result, _ = split(frame(list("abbccc"), range(6)), DataSettings(), 0)
    assert result.groupby("label")["split"].agg(sorted).tolist() == [
        ["train"],
        ["test", "train"],
        ["test", "train", "validation"],
    ]


def test_groups_join_through_chains_of_copies():
    assert joined(list("dccbbe"), list("xxyyzw")) == list("bbbbbe")


def test_ham10000(real_data):
    rows = read_labels(real_data / "ham10000" / "HAM10000_metadata.csv", None, {})
    table = rows.assign(digest=rows["image"])
    by_image, leaks = split(table, DataSettings(split="random"), 0)
    assert (by_image["split"] == "test").sum() == 2003
    assert "on two sides" in leaks[0]
    by_lesion, leaks = split(table, DataSettings(), 0)
    assert not leaks
    assert np.abs((by_lesion["split"] == "test").groupby(table["label"]).mean() - 0.2).max() < 0.01


def test_planned_rows():
    table = frame(list("aaaaaabbc"), list("gggghiklm")).assign(split=["test"] * 8 + ["train"])
    data = Dataset(table, ["b", "a", "c"], np.empty(0), dict, "data")
    rows = {count: list(planned_rows(data, DataSettings(per_class=count), 0)) for count in (1, 3, None)}
    assert "".join(table["label"][rows[None]]) == "babaaaaa"
    assert (rows[1], rows[3]) == (rows[None][:2], rows[None][:5])
    assert sorted(table["group"][rows[3]]) == list("ghikl")
    assert any(list(planned_rows(data, DataSettings(), seed)) != rows[None] for seed in (1, 2))
    with pytest.raises(BadInput, match="no validation images"):
        planned_rows(data, DataSettings(evaluate_on="validation"), 0)
