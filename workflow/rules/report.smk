# In:  every analysis's cohort and fits, and every section
# Out: the tidy tables with the cross-check, report.html and provenance.json


rule crosscheck:
    input:
        cohorts=cohort_files,
        fits=fit_files,
        fingerprint=fingerprint("crosscheck"),
    output:
        [OUTPUT / f"{name}.csv" for name in TABLES],
    log:
        LOGS / "crosscheck.log",
    localrule: True
    conda:
        "../../envs/environment.yaml"
    message:
        "Cross-checking the engines"
    script:
        "../../scripts/crosscheck.py"


rule report:
    input:
        sections=section_files,
        tables=rules.crosscheck.output,
        work=lambda _: [*cohort_files(_), *fit_files(_), *simulation_files(_)],
        fingerprint=fingerprint("report"),
    output:
        report=OUTPUT / "report.html",
        provenance=OUTPUT / "provenance.json",
        summary=WORK / "summary.txt",
    log:
        LOGS / "report.log",
    localrule: True
    conda:
        "../../envs/environment.yaml"
    message:
        "Writing the report"
    script:
        "../../scripts/report.py"
