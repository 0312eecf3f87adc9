# The simulations behind single-copy.md. A run's data depend only on the seed, the scenario and
# its number, so Method E's first 1,000 runs are those of Methods A to D.
title: Single-copy assays, by simulation
engines: [python]
simulations:
  Table 1: {ready: single_copy_table_1, methods: [A, B, C, D], runs: 1000}
  Table 2: {ready: single_copy_table_2, methods: [A, B, C, D], runs: 1000}
  Method E: {ready: single_copy_table_1, methods: [E], runs: 2000}
  Method E without an effect: {ready: single_copy_table_2, methods: [E], runs: 2000}
  Sample noise:
    analysis: single_copy
    scenario: {sd_baseline: 0.5, sd_change: 0, sd_sample: 0.7, ratio: [0.25, 1]}
    methods: [D, E]
    runs: 2000
  Table 1 at length:
    ready: single_copy_table_1
    scenario: {input_spread: 0.5, sd_error: 0.3}
    methods: [A]
    runs: 20000
    seed: 2
    batch_size: 10000
