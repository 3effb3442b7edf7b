import polars as pl
import pytest

PREDICTION = {"prediction": "p"}
SHORT = {"models": ["p"]}


@pytest.mark.parametrize(
    ("rows", "keys", "task"),
    [
        ("0,1 1,1", PREDICTION, "binary"),
        ("no,yes no,no", PREDICTION, "binary"),
        ("0,0.2 1,7", SHORT, "binary"),
        ("a,a b,c c,c", SHORT, "multiclass"),
        ("a,a b,c", PREDICTION, "multiclass"),
        ("1,1 2,3+ 3+,3+", PREDICTION, "multiclass"),
        ("01,01 02,03 03,03", PREDICTION, "multiclass"),
        ("1.5,1 2,2 3,3", PREDICTION, "regression"),
        ("1,1.2 2,1.9 4,5", SHORT, "regression"),
    ],
)
def test_the_only_possible_task(read, rows, keys, task):
    assert read("y,p\n" + rows.replace(" ", "\n"), **keys).task == task


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        ("1,1 2,3 3,3", PREDICTION, "leaves the task open"),
        ("0,0.2 1,0.7", PREDICTION, "`score`"),
        ("0,0.2 1,0.7 0.5,0.5", SHORT, "leaves the task open"),
        ("1.5,1 2.5,2 high,3", PREDICTION, "line 4: `y` holds `high`"),
        ("yes,yes no,maybe", PREDICTION, "line 3: `p` holds `maybe`"),
        ("2,0.1 2,0.1 0,0.2 1,0.3", {"score": "p"}, "line 2: `y` holds `2`"),
        ("good,0.1 bad,0.2", {"score": "p"}, "`bad`, `good`; say which is the event"),
        ("1,0.1 2,0.2", {"score": "p"}, "say which is the event"),
        ("good,0.1 bad,0.2", {"score": "p", "event": "god"}, "`god` is not a class"),
        ("a,0 b,1 c,2", PREDICTION, "none of which is a class"),
        ("0,1 1,1", PREDICTION | {"threshold": 0.5}, "has only labels"),
        ("0,1 1,1", PREDICTION | {"threshold": 0.5, "task": "regression"}, "for a binary task"),
        ("0,1 1,1", {"score": "y"}, "is the target"),
        ("1.5,1 2,2 3,4 4,4 10.5,11", PREDICTION, "line 6: `y` is the sum of the rows above"),
        ("1.5,1 inf,1", PREDICTION, "line 3: `y` holds `inf`"),
    ],
)
def test_faults(fault, rows, keys, words):
    assert words in fault("y,p\n" + rows.replace(" ", "\n"), **keys)


def test_many_whole_numbers(read, fault):
    prices = pl.DataFrame({"y": range(0, 3000, 10), "p": range(3, 3003, 10)})
    assert read(prices, prediction="p").task == "regression"
    numbered_classes = pl.DataFrame({"y": range(1000), "p": range(1000)})
    assert "task" in fault(numbered_classes, prediction="p")


@pytest.mark.parametrize(
    ("labels", "event", "classes", "y"),
    [
        ("-1 1", None, ("1", "-1"), [False, True]),
        ("0 1", 0, ("0", "1"), [True, False]),
        ("No No", None, ("yes", "No"), [False, False]),
        ("1 1", None, ("1", "0"), [True, True]),
        ("Good Good", "Poor", ("Poor", "Good"), [False, False]),
        ("Good Poor", "poor", ("Poor", "Good"), [False, True]),
    ],
)
def test_event(read, values, labels, event, classes, y):
    cases = read("y,s\n" + "".join(f"{label},0.5\n" for label in labels.split()), event=event)
    assert (cases.classes, values(cases)["y"]) == (classes, y)


def test_a_models_only_column(read, values):
    text = "y,chance,code,word\n0,0.2,0,no\n1,0.7,1,yes\n"
    cases = read(text, models=["chance", "code", "word"], event=0, threshold=0.3)
    assert values(cases, 0) == {"y": [True, False], "score": [0.2, 0.7]}
    assert values(cases, 1) == {"y": [True, False], "prediction": [True, False], "score": [1, 0]}
    assert values(cases, 2) == {"y": [True, False], "prediction": [True, False]}
    assert [m.threshold and m.threshold.value for m in cases.models] == [0.3, 0.3, None]


def test_confidence_becomes_the_events_probability(read, fault, values):
    keys = {"prediction": "p", "confidence": "c"}
    assert values(read("y,p,c\n1,1,0.9\n1,0,0.7\n", **keys))["score"] == [0.9, 0.3]
    assert "line 2: `c` holds `90`" in fault("y,p,c\n1,1,90\n", **keys)


def test_probabilities_are_matched_by_name(read, values):
    text = "y,b,a,c,xa,xb,xc\na,0.2,0.7,0.1,0.5,0.3,0.2\n"
    second = {"probabilities": {"a": "xa", "b": "xb", "c": "xc"}}
    cases = read(text, models={"one": {"probabilities": ["b", "a", "c"]}, "two": second})
    assert cases.classes == ("b", "a", "c")
    assert values(cases, 1) == {"y": [1], "p0": [0.3], "p1": [0.5], "p2": [0.2]}


def test_two_probabilities(read, values):
    text, columns = "y,.pred_a,.pred_b\na,0.7,0.3\nb,0.1,0.9\n", [".pred_a", ".pred_b"]
    assert read(text, probabilities=columns).classes == ("a", "b")
    assert values(read(text, probabilities=columns, event="b"))["score"] == [0.3, 0.9]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,0.21,0.15,0.05", "line 3: the probabilities of `a`, `b`, `c` sum to 0.41"),
        ("a,1.2,-0.1,-0.1", "line 3: `a` holds `1.2`"),
        ("d,0.5,0.25,0.25", "line 3: `y` holds `d`"),
    ],
)
def test_bad_probabilities(fault, row, words):
    assert words in fault(f"y,a,b,c\nb,0.33,0.33,0.33\n{row}\n", probabilities=["a", "b", "c"])


LISTS = [[0.7, 0.2, 0.1], None, [0.0, 0.5, 0.5]]


@pytest.mark.parametrize(
    "vector",
    [
        pl.Series(LISTS),
        pl.Series(LISTS, dtype=pl.Array(pl.Float64, 3)),
        pl.Series([cells and {"type": 1, "size": None, "values": cells} for cells in LISTS]),
        pl.Series([cells and dict(zip("012", cells, strict=True)) for cells in LISTS]),
        pl.Series(["[0.7, 0.2, 0.1]", "", "[0.  0.5 5e-1]"]),
    ],
)
def test_probabilities_in_one_column(read, values, vector):
    cases = read(pl.DataFrame({"y": [0, 1, 2], "v": vector}), probabilities="v")
    assert values(cases) == {"y": [0, 2], "p0": [0.7, 0], "p1": [0.2, 0.5], "p2": [0.1, 0.5]}


def test_positions_in_a_list_are_never_guessed(read, fault, values):
    frame = pl.DataFrame({"y": ["a", "b", "c"], "v": LISTS})
    assert "`classes`" in fault(frame, probabilities="v")
    assert values(read(frame, probabilities="v", classes=["c", "b", "a"]))["y"] == [2, 0]
    assert "needs 2 probabilities" in fault(frame, probabilities="v", classes=["a", "b"])
    assert "belongs under `probabilities`" in fault(frame.head(1), score="v", event="a")


def test_limits(fault, partitioned):
    partitioned(25_000)
    ids = pl.DataFrame({"y": 1, "s": 0.5, "n": range(60_000)}).with_columns(x=pl.col("n") / 7)
    assert "limit of 50,000 groups" in fault(ids, segments="n")
    assert "needs `bins`" in fault(ids, segments="x")
    assert "limit of 200 models" in fault(ids, model_column="n")
    assert "`task: regression`" in fault(ids, target="x", prediction="s", task="multiclass")
    grid = ids.with_columns(a=pl.col("n") // 300, b=pl.col("n") % 300)
    assert "cross fewer" in fault(grid, segments=[["a", "b"]])


def test_a_count_that_happens_to_sum_a_few_rows_is_no_row_of_totals(read):
    assert (
        read("y,p\n1,1.2\n1,.9\n1,1.1\n1,.7\n4,3.1\n", prediction="p", task="regression").used == 5
    )
