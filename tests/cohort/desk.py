"""A folder in which a test writes exports and cleans them."""

from importlib import import_module

import pandas as pd
import pytest

from hivcohort.errors import InputError


class Desk:
    def __init__(self, folder):
        self.folder = folder

    def file(self, name, content):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def clean(self, analysis, **keys):
        inputs = import_module(f"hivcohort.{analysis}.inputs").Inputs
        given = inputs.model_validate(keys, context={"folder": self.folder})
        return import_module(f"hivcohort.{analysis}.prepare").prepare(given)

    def loads(self, content, data=None, **keys):
        """A set-point study of a table with `id`, `time` and `value`, unless `data` differs."""
        table = {"file": self.file("loads.csv", content), "time": "time"} | (data or {})
        return self.clean("setpoint", data=table, **keys)

    def marker(self, content, name="cd4", data=None, **keys):
        table = {"file": self.file("marker.csv", content), "time": "time"} | (data or {})
        return self.clean("trajectories", outcomes={name: table}, **keys)

    def wells(self, content, data=None, **keys):
        table = {"file": self.file("wells.csv", content)} | (data or {})
        keys.setdefault("contrast", {"reference": "before"})
        return self.clean("single_copy", data=table, **keys)


def results(*cells, **columns):
    """One person's results, on successive days within the set point's window."""
    return pd.DataFrame({"id": "p", "time": range(20, 20 + len(cells)), "value": cells} | columns)


def table(cohort):
    (only,) = cohort.tables.values()
    return only


def copies(cohort):
    return (10 ** table(cohort)["value"]).round(6).tolist()


def reasons(cohort):
    """Why each excluded row left, by its number in the file."""
    return cohort.restricted["exclusions"].set_index("row")["reason"].to_dict()


def queries(cohort):
    return list(cohort.restricted["queries"][["id", "query"]].itertuples(index=False, name=None))


def refusal(work, *arguments, **keys):
    with pytest.raises(InputError) as caught:
        work(*arguments, **keys)
    return str(caught.value)


def assert_names(message, *parts):
    assert [part for part in parts if part not in message] == [], message
