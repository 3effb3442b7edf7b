"""Which rows are the same case: for pairing models, joining their files, and clusters."""

from collections.abc import Sequence

import polars as pl

from evalreport.cases import Notice
from evalreport.errors import InputError
from evalreport.read.coded import is_text, per_value, single_values
from evalreport.read.log import counted
from evalreport.read.table import Table
from evalreport.read.wanted import Column, Roles

_ROW = pl.int_range(pl.len(), dtype=pl.UInt32)


def identifiers(table: Table, columns: Sequence[Column]) -> pl.DataFrame:
    """The columns as keys: text unpadded, blanks null, whole floats as integers."""
    return pl.DataFrame({f"k{i}": _key(single_values(table, c)) for i, c in enumerate(columns)})


def _key(series: pl.Series) -> pl.Series:
    if is_text(series):
        return per_value(series, lambda text: text.str.strip_chars().replace("", None))
    if series.dtype.is_float():
        series = series.fill_nan(None)
        whole = series.cast(pl.Int64, strict=False)
        return whole if whole.cast(series.dtype).equals(series) else series
    return series


def first_rows(keys: pl.DataFrame) -> pl.Series:
    """For each row, the first row that has the same keys."""
    numbered = keys.lazy().with_row_index("row")
    return numbered.select(pl.col("row").min().over(keys.columns)).collect().to_series()


def cluster_codes(table: Table, columns: Sequence[Column], cases: pl.Series | None) -> pl.Series:
    """A code that rows share when they share the columns. A case with none is its own cluster."""
    keys = identifiers(table, columns)
    blank = keys.select(pl.any_horizontal(pl.all().is_null())).to_series()
    if blank.any():
        own = keys.select(_ROW).to_series() if cases is None else cases
        keys = keys.with_columns(own=own.set(~blank, None))
    return dense(first_rows(keys))


def dense(first: pl.Series) -> pl.Series:
    """From each row's first row, codes that count from 0 in order of appearance."""
    leads = first == pl.int_range(len(first), dtype=pl.UInt32, eager=True)
    return (leads.cum_sum() - 1).gather(first)


def case_columns(roles: Roles) -> list[Column]:
    """A case is an id within a fold and a split."""
    return [*roles.ids, *filter(None, (roles.fold, roles.split))]


def name_case(table: Table, row: int, columns: Sequence[Column]) -> str:
    return ", ".join(f"{c.name} `{table.as_written(c)[row]}`" for c in columns)


def require_ids(table: Table, roles: Roles) -> None:
    for column, keys in zip(roles.ids, identifiers(table, roles.ids), strict=True):
        table.refuse(keys.is_null(), column, "but each row needs an id to be paired by")


def refuse_duplicates(table: Table, columns: Sequence[Column], keys: pl.DataFrame) -> None:
    """Stop at the first row whose keys an earlier row has. The columns name its case."""
    if keys.n_unique() == keys.height:
        return
    first = first_rows(keys)
    row = (first != keys.select(_ROW).to_series()).arg_true()[0]
    raise InputError(
        f"{table.place(row)}: the case with {name_case(table, row, columns)} is also at "
        f"{table.place(first[row])}, so its rows cannot be paired; remove one, or add the column "
        "that tells them apart to `id`",
        ("id",),
    )


def refuse_disagreement(
    what: str,
    roles: Roles,
    here: tuple[Table, pl.Series],
    there: tuple[Table, pl.Series],
    partner: pl.Series,
) -> None:
    """Stop where a row's value differs from that of its partner, a row of the other table."""
    (table, ours), (other, theirs) = here, there
    theirs = theirs.gather(partner)
    differs = ours != theirs
    if ours.dtype.is_float() and differs.any():
        # One file may have kept fewer digits.
        differs = (ours - theirs).abs() > 1e-6 * ours.abs()
    if differs.any():
        row = differs.arg_true()[0]
        raise InputError(
            f"the case with {name_case(table, row, roles.ids)} has one `{what}` at "
            f"{other.place(partner[row])} and another at {table.place(row)}; the models must "
            "agree on it. If these are different cases, add what tells them apart to `id`",
            ("id",),
        )


def join(table: Table, whole: Table, own: Table, roles: Roles, model: str) -> pl.Series:
    """For each row of the table, its row in a model's own table, or null.

    `whole` is the table before any row was set aside.
    """
    columns = [column for column in case_columns(roles) if column in own]
    require_ids(table, roles)
    require_ids(own, roles)
    every, theirs = _comparable(identifiers(whole, columns), identifiers(own, columns))
    ours = every if table.positions is None else every[table.positions]
    refuse_duplicates(own, columns, theirs)
    refuse_duplicates(table, columns, ours)
    on, numbered = ours.columns, theirs.with_row_index("row")
    rows = ours.join(numbered, on, how="left", nulls_equal=True, maintain_order="left")["row"]
    if not rows.count():
        raise InputError(
            f"no id in {own.name} is among the evaluated rows of {table.name}: one begins with "
            f"{name_case(own, 0, columns)}, the other with {name_case(table, 0, columns)}",
            own.key,
        )
    if rows.count() < own.height and (
        extra := theirs.join(every, on, how="anti", nulls_equal=True).height
    ):
        text = f"{own.name} has {counted(extra, 'row')} whose id is not in {table.name}"
        table.log.notices.append(Notice("note", f"{text}; such rows were ignored.", model))
    return rows


def _comparable(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Keys in one type, since a CSV has `7` or `7.0` where a Parquet file has the integer 7."""
    pairs = []
    for pair in zip(ours, theirs, strict=True):
        if pair[0].dtype != pair[1].dtype or pair[0].dtype == pl.String:
            typed = any(series.dtype.is_integer() for series in pair)
            pair = _key_text(pair[0], typed), _key_text(pair[1], typed)
        pairs.append(pair)
    return pl.DataFrame([a for a, _ in pairs]), pl.DataFrame([b for _, b in pairs])


def _key_text(series: pl.Series, against_integers: bool) -> pl.Series:
    text = series.cast(pl.String)
    if text.head(1000).str.contains(r"^\d+\.0$").all():
        text = text.str.strip_suffix(".0")
    return text.str.replace(r"^0+(\d+)$", "${1}") if against_integers else text


def repeated_ids(table: Table, roles: Roles, cases: pl.Series | None) -> bool:
    """Whether one id stands for several cases, as in repeated cross-validation.

    `cases` holds the rows' case codes where models are stacked.
    """
    if cases is not None and len(case_columns(roles)) == len(roles.ids):
        return False
    keys = identifiers(table, case_columns(roles))
    ids = keys.columns[: len(roles.ids)]
    keys = keys.drop_nulls(ids)
    distinct = keys.select(ids).n_unique()
    if cases is not None:
        return distinct < cases.n_unique()
    if distinct < keys.height and (again := keys.height - keys.n_unique()):
        text = f"Duplicate ids: {counted(again, 'row')} with the id of an earlier row"
        table.log.notices.append(Notice("warning", f"{text}. All were kept."))
    return distinct < keys.height
