from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake.log[0]):
    from hivcohort.pipeline.fitting import fit

    files = Path(snakemake.input.cohort), Path(snakemake.output.fits)
    fit(Path(snakemake.params.study), *snakemake.wildcards, *files)
