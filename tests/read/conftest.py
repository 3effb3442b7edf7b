import pytest

from evalreport.config import parse_config
from evalreport.errors import InputError
from evalreport.read import read_cases

MODEL_KEYS = {"score", "prediction", "probabilities", "models"}


@pytest.fixture
def read(tmp_path):
    """Read text or bytes saved as `name`, a frame, or whatever `data` names.

    The target is `y` and the score `s`, unless the keys say otherwise.
    """

    def run(table=None, name="d.csv", **keys):
        keys = {"target": "y"} | ({} if MODEL_KEYS & keys.keys() else {"score": "s"}) | keys
        if isinstance(table, str | bytes):
            (tmp_path / name).write_bytes(table.encode() if isinstance(table, str) else table)
            table, keys = None, {"data": name} | keys
        cases = read_cases(parse_config(keys), tmp_path, table)
        assert cases.read == cases.used + sum(cases.excluded.values())
        for model in cases.models:
            assert not any(column.has_nulls() for column in model.rows.drop("day", strict=False))
        assert str(tmp_path) not in repr((cases.notices, cases.reading, cases.inputs))
        return cases

    return run


@pytest.fixture
def fault(read):
    """The InputError that reading raises, as its message."""

    def run(*args, **keys):
        with pytest.raises(InputError) as raised:
            read(*args, **keys)
        return str(raised.value)

    return run


@pytest.fixture
def values():
    """A model's columns as lists, with each grouping under its name and as its labels."""

    def run(cases, model=0):
        columns = cases.models[model].rows.drop("day", strict=False).to_dict(as_series=False)
        for grouping in cases.groupings:
            columns[grouping.name] = [grouping.labels[i] for i in columns.pop(grouping.column)]
        return columns

    return run
