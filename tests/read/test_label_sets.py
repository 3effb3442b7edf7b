"""Every way to write a case's labels gives the same sets, and what is ambiguous is said."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from evalreport import InputError

Y = [["a", "b"], ["a"], [], ["b", "c"], ["c"]]
SAID = [["b", "a", "a"], ["a", "c"], [], ["c"], []]
SETS = Y, [["a", "b"], ["a", "c"], [], ["c"], []]
FLAGS = pl.DataFrame(
    {
        f"{prefix}{name}": [int(name in row) for row in rows]
        for prefix, rows in (("", Y), ("p_", SAID))
        for name in "abc"
    }
)
CHANCES = FLAGS.with_columns(pl.col("^p_.$") * 0.5 + 0.2)
ABC, P_ABC = ["a", "b", "c"], ["p_a", "p_b", "p_c"]
PRINTED = {
    "python": str,
    "json": json.dumps,
    "numpy": lambda row: str(np.array(row)),
    "numpy items": lambda row: str(list(np.array(row))),
    "tuple": lambda row: str(tuple(row)),
    "set": lambda row: str(set(row)),
    "postgres": lambda row: "{" + ",".join(row) + "}",
    "bar": "|".join,
    "comma": ", ".join,
}


def sets(cases, model=0):
    rows = cases.models[model].rows.collect()
    return tuple(
        [[cases.classes[j] for j in row] for row in rows[name]] for name in ("y", "prediction")
    )


def csv(y, said, form=str):
    cells = {"y": y, "p": said}
    return pd.DataFrame(
        {n: [r if r is None else form(r) for r in cells[n]] for n in cells}
    ).to_csv()


@pytest.mark.parametrize("form", PRINTED)
def test_text(read, form):
    named = {"task": "multilabel"} if form in ("bar", "comma") else {}
    assert sets(read(csv(Y, SAID, PRINTED[form]), prediction="p", **named)) == SETS


@pytest.mark.parametrize("inner", [pl.String, pl.Categorical])
def test_native_lists(read, inner):
    frame = pl.DataFrame({"y": Y, "p": SAID}).cast(pl.List(inner))
    assert sets(read(frame, prediction="p")) == SETS
    assert sets(read(frame.to_pandas(), models=["p"])) == SETS


def test_awkward_names_and_numbers(read):
    y = [["it's", 'a "b", c', "é😀"], ["None"], []]
    for form in (str, json.dumps):
        assert [set(row) for row in sets(read(csv(y, y, form), prediction="p"))[0]] == [
            *map(set, y)
        ]
    cases = read(csv([[2, 10], [3], []], [[10.0, 2.0], [], [3.0]], np.array), prediction="p")
    assert sets(cases) == ([["2", "10"], ["3"], []], [["2", "10"], [], ["3"]])


def test_an_empty_list_is_no_missing_one(read):
    y, said = [["a", "b"], [], None, ["a"], ["b"]], [["a"], [], ["a"], None, ["z"]]
    for table in (pl.DataFrame({"y": y, "p": said}), csv(y, said)):
        cases = read(table, prediction="p")
        assert sets(cases) == ([["a", "b"], [], ["b"]], [["a"], [], ["z"]])
        assert cases.excluded == {"no target": 1, "no prediction": 1}


def test_lists_of_one_label_are_sets_if_the_task_says_so(read):
    frame = pl.DataFrame({"y": [["a"], [], ["b"]], "p": [["a"], ["b"], []]})
    assert sets(read(frame, prediction="p", task="multilabel")) == tuple(
        frame.to_dict(as_series=False).values()
    )


def test_an_id_that_the_outcomes_lack_has_no_outcome(read, tmp_path):
    (tmp_path / "o.csv").write_text("id,y\n1,a|b\n2,\n4,NA\n")
    keys = {"outcomes": "o.csv", "id": "id", "prediction": "p", "label_separator": "|"}
    cases = read("id,p\n1,a\n2,b\n3,a\n4,b\n", **keys)
    assert sets(cases) == ([["a", "b"], []], [["a"], ["b"]])


def by_month(last, before="a|b", rows=60):
    """Three months in which a third of the cases have no label, and then the `last` cells."""
    cells = [before, "a", ""] * rows + last
    months = [1 + i // rows for i in range(3 * rows)] + [4] * len(last)
    return "day,y,p\n" + "".join(
        f"2024-0{m}-05,{y},a|b\n" for m, y in zip(months, cells, strict=True)
    )


def test_a_month_of_empty_cells_may_be_late_outcomes_and_is_refused(read):
    keys = {"prediction": "p", "label_separator": "|"}
    late, time = by_month([""] * 54 + ["a"] * 6), {"column": "day", "every": "month"}
    with pytest.raises(InputError, match=r"empty in 90% of the rows of `2024-04`.*matures_after"):
        read(late, time=time, **keys)
    assert read(late, time=time | {"matures_after": 0}, **keys).used == 240
    assert read(late, time=time | {"matures_after": 1}, **keys).used == 180
    assert read(by_month(["NA"] * 60), time=time, **keys).used == 180
    assert read(by_month([""] * 3), time=time, **keys).used == 183


def vectors(frame):
    return frame.select(y=pl.concat_list(ABC), p=pl.concat_list(P_ABC))


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (FLAGS.write_csv(), {"target": ABC, "prediction": P_ABC}),
        (FLAGS.cast(pl.Boolean), {"target": ABC, "prediction": P_ABC[::-1]}),
        (FLAGS.rename({"p_a": "x", "p_b": "z"}), {"target": ABC, "prediction": ["x", "z", "p_c"]}),
        (FLAGS.with_columns(p=pl.Series(SAID)), {"target": ABC, "prediction": "p"}),
        (CHANCES, {"target": ABC, "probabilities": P_ABC[::-1]}),
        (CHANCES.cast(pl.Float32), {"target": ABC, "probabilities": P_ABC, "threshold": 0.7}),
        (
            CHANCES.with_columns(y=pl.Series(Y)),
            {"probabilities": dict(zip(ABC, P_ABC, strict=True))},
        ),
        (
            CHANCES.with_columns(pl.col(P_ABC) - 0.5),
            {"target": ABC, "probabilities": P_ABC, "score_type": "logit"},
        ),
        (vectors(FLAGS), {"prediction": "p", "classes": ABC}),
        (vectors(CHANCES), {"probabilities": "p", "classes": ABC}),
    ],
)
def test_a_value_for_each_label(read, table, keys):
    assert sets(read(table, **keys)) == SETS


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("y,p\n\"['a', 'b']\",[]\n\"['a', 'b\",[]\n[],[]\n", {}, "line 3: `y` holds `['a', 'b`"),
        ("y,p\na|b,a\n,\n", {}, "rows whose cells are all empty"),
        ('y,p\n"a|b, c",a\n', {}, 'label_separator: "|"'),
        ("y,p\na b,a\nb c,b\nc a,c\na,a\nb,b\n", {}, 'label_separator: " "'),
        (csv(Y, [[7], [8], [], [], []]), {}, "not among the labels"),
        (csv(Y, SAID), {"classes": ["a", "b"]}, "`y` has `c`"),
        (csv(Y, SAID), {"threshold": 0.3}, "has only labels"),
        (vectors(CHANCES), {}, "belong under `probabilities`"),
        (CHANCES, {"target": ABC, "prediction": P_ABC}, "belong under `probabilities`"),
        (FLAGS, {"target": ABC, "prediction": P_ABC[:2]}, "no column for `c`"),
        (FLAGS, {"target": ABC, "prediction": P_ABC, "task": "binary"}, "for a multilabel task"),
        ("a,b,p\n1,0,[]\n1,,[]\n", {"target": ["a", "b"]}, "line 3: `b` is empty"),
        (
            CHANCES,
            {"target": ABC, "prediction": None, "probabilities": P_ABC, "threshold": "prevalence"},
            "one fixed `threshold`",
        ),
    ],
)
def test_faults(fault, table, keys, message):
    assert message in fault(table, **{"task": "multilabel", "prediction": "p"} | keys)
