from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake) as study:
    from hivcohort.pipeline.publish import publish, tidy

    folder = Path(snakemake.output.report).parent
    sections = list(map(Path, snakemake.input.sections))
    tidy(folder, [file.parent.name for file in sections], list(map(Path, snakemake.input.work)))
    publish(study, sections, folder)
