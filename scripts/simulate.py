from pathlib import Path

from hivcohort.pipeline.jobs import job

with job(snakemake):
    from hivcohort.files import write_pickle
    from hivcohort.simulation.runs import run_batch, scenario_of

    series, batch = snakemake.params.series, snakemake.wildcards
    scenario = scenario_of(series, Path(snakemake.output.runs).parent)
    runs = run_batch(series, scenario, batch.engine, range(int(batch.first), int(batch.last) + 1))
    write_pickle(runs, Path(snakemake.output.runs))
