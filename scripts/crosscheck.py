from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake):
    from hivcohort.pipeline.tables import write_tables

    cohorts = {Path(file).parent.name: Path(file) for file in snakemake.input.cohorts}
    write_tables(cohorts, list(map(Path, snakemake.input.fits)), Path(snakemake.output[0]).parent)
