from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake.log[0]):
    from hivcohort.pipeline.publish import publish

    sections = {Path(file).parent.name: Path(file) for file in snakemake.input.sections}
    publish(Path(snakemake.params.study), sections, Path(snakemake.output.report).parent)
