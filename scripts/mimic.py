from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.simulation.mimic import mimic

    files = Path(snakemake.input.cohort), list(map(Path, snakemake.input.fits))
    mimic(study, snakemake.wildcards.analysis, *files, Path(snakemake.output.scenario))
