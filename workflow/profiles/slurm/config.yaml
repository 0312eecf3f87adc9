# `hivcohort run STUDY.yaml --profile slurm`. Memory and time come from the rules, where they
# grow with the data and on each retry. To name an account or a partition, copy this folder and
# add, for example:
#
#   default-resources:
#     slurm_account: my_account
#     slurm_partition: short
executor: slurm
jobs: 100
local-cores: 2
retries: 2
latency-wait: 60
rerun-incomplete: true
keep-going: true
