from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.pipeline.sections import analysis_section, write_section

    name, fits = snakemake.wildcards.analysis, list(map(Path, snakemake.input.fits))
    section = analysis_section(study, name, Path(snakemake.input.cohort), fits)
    write_section(section, name, *map(Path, snakemake.output))
