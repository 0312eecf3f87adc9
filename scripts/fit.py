from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.pipeline.fitting import fit

    names = snakemake.wildcards.analysis, snakemake.wildcards.task, snakemake.wildcards.engine
    fit(study, *names, Path(snakemake.input.cohort), Path(snakemake.output.fits))
