usage:
  mandatory-flags:
    desc: >-
      Install hivcohort beside Snakemake first (`make env` in a clone builds both, with R).
      Without `--config study=FILE`, the workflow runs config/study.yaml.
    flags: --cores all
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: false
