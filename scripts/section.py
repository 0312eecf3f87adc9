from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake.log[0]):
    from hivcohort.pipeline.sections import analysis_section, write_section

    name, (cohort, *fits) = snakemake.wildcards.analysis, map(Path, snakemake.input)
    section = analysis_section(Path(snakemake.params.study), name, cohort, fits)
    write_section(section, name, *map(Path, snakemake.output))
