"""One simulated cohort gives the same table and estimates in every format and layout."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from cohort.desk import table

from hivcohort import setpoint, single_copy, trajectories
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw

WRITERS = {
    "csv": lambda rows, file: rows.to_csv(file, index=False),
    "tsv": lambda rows, file: rows.to_csv(file, index=False, sep="\t"),
    "txt": lambda rows, file: rows.to_csv(file, index=False, sep=" ", na_rep="NA"),
    "xlsx": lambda rows, file: rows.to_excel(file, index=False),
    "parquet": lambda rows, file: rows.to_parquet(file),
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}
LIMIT = 2000


@pytest.fixture(scope="module")
def truth():
    random = np.random.default_rng(3)
    drawn = draw(Scenario(people=16), random)
    person, days = drawn["id"].to_numpy(dtype=int), drawn["time"].round().to_numpy(dtype=int)
    zero = (np.datetime64("2011-01-01") + random.integers(0, 900, 16))[person]
    counted = (10 ** drawn["value"].to_numpy()).round().astype(int)
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in person],
            "time": days,
            "zero": zero.astype(object),
            "date": (zero + days).astype(object),
            "copies": np.maximum(counted, LIMIT),
            "below": counted < LIMIT,
            "value": np.where(counted < LIMIT, f"<{LIMIT}", counted.astype(str)),
            "sex": np.where(person % 2, "female", "male"),
            "hb": (11 + person / 8 + days / 200 + random.normal(0, 0.5, len(days))).round(3),
        }
    )


def long(rows):
    keys = {"data": {"date": "date"}, "patients": {"infection": "zero"}}
    return keys, {"data": rows[["id", "date", "value", "zero", "sex"]]}


def joined(rows):
    people = rows[["id", "zero", "sex"]].drop_duplicates()
    return long(rows)[0], {"data": rows[["id", "date", "value"]], "patients": people}


def column_per_visit(rows):
    wide = rows.pivot(index=["id", "sex"], columns="time", values="value")
    keys = {"data": {"wide": {f"day{day}": day for day in wide}}}
    return keys, {"data": wide.add_prefix("day").reset_index()}


def columns_of_dates(rows):
    wide = rows.pivot(index=["id", "sex", "zero"], columns="time", values=["value", "date"])
    wide.columns = [f"{name}{day}" for name, day in wide]
    visits = {f"value{day}": f"date{day}" for day in set(rows["time"])}
    keys = {"data": {"wide_dates": visits}, "patients": {"infection": "zero"}}
    return keys, {"data": wide.reset_index()}


def column_per_person(rows):
    wide = rows.pivot(index="time", columns="id", values="value").reset_index()
    keys = {"data": {"time": "time", "column_per_person": True}}
    return keys, {"data": wide, "patients": rows[["id", "sex"]].drop_duplicates()}


def hicdep(rows):
    coded = rows["copies"].mask(rows["below"], -1)
    loads = {"PATIENT": rows["id"], "RNA_D": rows["date"], "RNA_V": coded, "RNA_L": LIMIT}
    sex = rows["sex"].map({"male": 1, "female": 2})
    people = pd.DataFrame({"PATIENT": rows["id"], "SEROCO_D": rows["zero"], "SEX": sex})
    return {"layout": "hicdep"}, {"data": pd.DataFrame(loads), "patients": people.drop_duplicates()}


def redcap(rows):
    names = {"id": "record_id", "zero": "infection_date", "date": "visit_date", "value": "vl"}
    both = pd.concat([rows[["id", "zero", "sex"]].drop_duplicates(), rows[["id", "date", "value"]]])
    both = both.fillna({"sex": "", "value": ""}).rename(columns=names)
    return {"layout": "redcap"}, {"data": both.sort_index(kind="stable", ignore_index=True)}


def sdtm(rows):
    findings = {
        "USUBJID": rows["id"],
        "LBTESTCD": "HIV1RNA",
        "LBSTRESC": rows["value"],
        "LBSTRESN": rows["copies"].mask(rows["below"]),
        "LBSTRESU": "copies/mL",
        "LBDTC": rows["date"].astype(str) + "T09:30",
    }
    sex = rows["sex"].str[0].str.upper()
    people = pd.DataFrame({"USUBJID": rows["id"], "INFDTC": rows["zero"].astype(str), "SEX": sex})
    keys = {"layout": "sdtm", "patients": {"infection": "INFDTC"}}
    return keys, {"data": pd.DataFrame(findings), "patients": people.drop_duplicates()}


def nonmem(rows):
    names = {"id": "ID", "time": "TIME", "copies": "DV", "below": "CENS", "sex": "SEX"}
    records = rows[list(names)].astype({"below": int}).rename(columns=names)
    return {"layout": "nonmem"}, {"data": records}


LAYOUTS = (long, joined, column_per_visit, columns_of_dates, hicdep, redcap, sdtm, nonmem)


def assert_same(found, wanted):
    plain = found[list(wanted)].astype(wanted.dtypes.to_dict())
    pd.testing.assert_frame_equal(plain, wanted, rtol=1e-12)


@pytest.fixture(scope="module")
def loads(truth):
    columns = {"value": np.log10(truth["copies"]), "censored": -truth["below"].astype(int)}
    clean = truth.assign(**columns)[["id", "time", "value", "censored", "sex"]]
    assert 0 < truth["below"].sum() < len(truth) / 2
    return clean, setpoint.fit(clean, method="B", group="sex")


@pytest.mark.parametrize(
    ("layout", "kind"),
    [
        *((layout, kind) for layout in LAYOUTS for kind in WRITERS),
        # The statistical formats allow no number as a column's name.
        *((column_per_person, kind) for kind in ("csv", "tsv", "txt", "xlsx", "parquet")),
    ],
)
def test_viral_loads(desk, truth, loads, layout, kind):
    keys, files = layout(truth)
    for role, rows in files.items():
        if kind == "txt":
            rows = rows.replace("", None)
        WRITERS[kind](rows, desk.folder / f"{role}.{kind}")
        keys[role] = keys.get(role, {}) | {"file": f"{role}.{kind}", "missing": "NA"}
    found = table(desk.clean("setpoint", **keys, group="sex", window=[0, 365]))
    assert_same(found, loads[0])
    fit = setpoint.fit(found, method="B", group="sex")
    assert fit.status == "converged"
    pd.testing.assert_frame_equal(fit.estimates, loads[1].estimates, rtol=1e-9)


@pytest.mark.parametrize(
    ("layout", "columns"),
    [
        ("iedea", "PATIENT RECART_D LAB_D LAB_V LAB_ID=HAEM LAB_U=3"),
        ("sdtm", "USUBJID RFXSTDTC LBDTC LBSTRESC LBTESTCD=HGB LBSTRESU=g/dL"),
        ("redcap", "record_id art_start_date visit_date hemoglobin"),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "xlsx", "sav"])
def test_a_marker_on_treatment(desk, truth, layout, columns, kind):
    names = columns.split()
    rows = truth[["id", "zero", "date", "hb"]].set_axis(names[:4], axis="columns")
    rows = rows.assign(**dict(fixed.split("=") for fixed in names[4:]))
    WRITERS[kind](rows, desk.folder / f"lab.{kind}")
    outcomes = {"haemoglobin": {"file": f"lab.{kind}", "time_unit": "days"}}
    found = table(desk.clean("trajectories", layout=layout, outcomes=outcomes, patients={}))
    wanted = truth[["id", "time"]].assign(value=truth["hb"])
    assert_same(found, wanted)
    pd.testing.assert_frame_equal(*(trajectories.fit(one).estimates for one in (found, wanted)))


@pytest.mark.parametrize("kind", WRITERS)
def test_counts_long_and_wide(desk, kind):
    wide = pd.DataFrame(
        {"id": list("abcde"), "pre": [12, 0, 7.125, 40, 3], "post": [2, 0, 0, 9.5, 1]}
    ).assign(cells=[90_000, 120_000, 75_000, 200_000, 1_000_000])
    wanted = wide.melt(["id", "cells"], var_name="condition", value_name="copies")
    wanted = wanted.rename(columns={"cells": "input"})
    wanted = wanted.sort_values("id", kind="stable", ignore_index=True)
    stacks = {name: [name, "cells"] for name in ("pre", "post")}
    for rows, keys in ((wanted, {}), (wide, {"wide": stacks})):
        WRITERS[kind](rows, desk.folder / f"wells.{kind}")
        data = {"file": f"wells.{kind}"} | keys
        found = table(desk.clean("single_copy", data=data, contrast={"reference": "pre"}))
        assert_same(found, wanted)
        fits = (single_copy.fit(one, "A", reference="pre") for one in (found, wanted))
        pd.testing.assert_frame_equal(*(fit.estimates for fit in fits))


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_name_the_groups(desk, kind):
    rows = pd.DataFrame({"id": [1, 2, 3], "time": 20, "value": 900, "arm": [1, 2, None]})
    labels = {"arm": {1: "placebo", 2: "vaccine"}}
    WRITERS[kind](rows, desk.folder / f"loads.{kind}", variable_value_labels=labels)
    cohort = desk.clean("setpoint", data={"file": f"loads.{kind}", "time": "time"}, group="arm")
    assert table(cohort)[["id", "arm"]].to_numpy().tolist() == [["1", "placebo"], ["2", "vaccine"]]
