# Where things are, and the questions that rules ask of the study.
# config: study (default: the demo), output (default: results/ beside the study)

from functools import cache
from pathlib import Path

DEMO = Path("config/study.yaml")
STUDY = Path(config.get("study") or DEMO)
OUTPUT = Path(config.get("output") or ("results" if STUDY == DEMO else STUDY.parent / "results"))
RESTRICTED = OUTPUT / "restricted"
WORK = RESTRICTED / "work"
LOGS = RESTRICTED / "logs"
TABLES = ("estimates", "fits", "crosscheck", "flow", "curves", "timings")


wildcard_constraints:
    analysis="(?!simulations)[a-z_]+",
    task=r"\w+",
    engine="python|r",


@cache
def plan():
    # Imported late, so that the workflow can be linted where hivcohort is not installed.
    from hivcohort.errors import InputError
    from hivcohort.pipeline.plan import Plan

    try:
        if STUDY == DEMO:
            from hivcohort.example import ensure_data

            ensure_data(DEMO)
        return Plan(STUDY)
    except InputError as error:
        raise SystemExit(str(error)) from None


def raw_files(wildcards):
    # Their checksums are in the fingerprint, so their dates do not matter.
    return [ancient(path) for path in plan().files(wildcards.analysis)]


def fit_files(analysis):
    return [WORK / analysis / f"{task}.{engine}.pickle" for task, engine in plan().fits(analysis)]
