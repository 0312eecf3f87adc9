# In:  every analysis's cohort, fits and section
# Out: the tidy tables with the cross-check, report.html and provenance.json


rule crosscheck:
    input:
        cohorts=lambda _: [WORK / name / "cohort.pickle" for name in plan().analyses],
        fits=lambda _: [file for name in plan().analyses for file in fit_files(name)],
    output:
        [OUTPUT / f"{name}.csv" for name in TABLES],
    log:
        LOGS / "crosscheck.log",
    conda:
        "../../envs/environment.yaml"
    params:
        fingerprint=lambda _: plan().report_fingerprint(),
    message:
        "Cross-checking the engines"
    script:
        "../../scripts/crosscheck.py"


rule report:
    input:
        sections=lambda _: [WORK / name / "section.json" for name in plan().analyses],
    output:
        report=OUTPUT / "report.html",
        provenance=OUTPUT / "provenance.json",
        summary=WORK / "summary.txt",
    log:
        LOGS / "report.log",
    conda:
        "../../envs/environment.yaml"
    params:
        study=str(STUDY),
        fingerprint=lambda _: plan().report_fingerprint(),
    message:
        "Writing the report"
    script:
        "../../scripts/report.py"
