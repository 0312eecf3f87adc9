from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake.log[0]):
    from hivcohort.pipeline.fitting import clean

    clean(Path(snakemake.params.study), snakemake.wildcards.analysis, *map(Path, snakemake.output))
