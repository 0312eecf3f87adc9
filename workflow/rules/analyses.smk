# In:  the raw exports that the study names
# Out: for each analysis, its clean tables, its fits and its section of the report


rule clean:
    input:
        raw_files,
    output:
        cohort=WORK / "{analysis}/cohort.pickle",
        tables=directory(RESTRICTED / "clean/{analysis}"),
    log:
        LOGS / "{analysis}/clean.log",
    priority: 2
    conda:
        "../../envs/environment.yaml"
    params:
        study=str(STUDY),
        fingerprint=lambda wildcards: plan().clean_fingerprint(wildcards.analysis),
    message:
        "Cleaning the data for {wildcards.analysis}"
    script:
        "../../scripts/clean.py"


rule fit:
    input:
        cohort=rules.clean.output.cohort,
    output:
        fits=WORK / "{analysis}/{task}.{engine}.pickle",
    log:
        LOGS / "{analysis}/{task}.{engine}.log",
    priority: 1
    conda:
        "../../envs/environment.yaml"
    params:
        study=str(STUDY),
        fingerprint=lambda wildcards: plan().fit_fingerprint(*wildcards),
    message:
        "Fitting {wildcards.analysis} {wildcards.task} in {wildcards.engine}"
    script:
        "../../scripts/fit.py"


rule section:
    input:
        cohort=rules.clean.output.cohort,
        fits=lambda wildcards: fit_files(wildcards.analysis),
    output:
        html=WORK / "{analysis}/section.json",
        figures=directory(OUTPUT / "figures/{analysis}"),
        tables=directory(OUTPUT / "tables/{analysis}"),
        restricted=directory(RESTRICTED / "results/{analysis}"),
    log:
        LOGS / "{analysis}/section.log",
    conda:
        "../../envs/environment.yaml"
    params:
        study=str(STUDY),
        fingerprint=lambda wildcards: plan().section_fingerprint(wildcards.analysis),
    message:
        "Drawing the figures for {wildcards.analysis}"
    script:
        "../../scripts/section.py"
