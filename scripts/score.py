from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.pipeline.sections import write_section
    from hivcohort.simulation.section import build

    section = build(study, Path(snakemake.output.html).parent, Path(snakemake.output.tables))
    write_section(section, "simulations", *map(Path, snakemake.output))
