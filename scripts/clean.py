from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.pipeline.fitting import clean

    clean(study, snakemake.wildcards.analysis, *map(Path, snakemake.output))
