# The simulations behind the set-point figures in setpoint.md. They need no data:
#   hivcohort run docs/validation.yaml --output results/validation
title: Set-point methods on simulated cohorts
engines: [python]
simulations:
  Balanced:
    analysis: setpoint
    scenario: {sd_slope: 0}
    methods: [D]
    engines: [python, r]
  Sparse:
    analysis: setpoint
    scenario: {sd_slope: 0, design: sparse, people: 229}
    methods: [D]
    engines: [python, r]
  Censored:
    analysis: setpoint
    scenario: {limit: 3.9}
    methods: [B, D]
  Two arms:
    analysis: setpoint
    scenario: {difference: [0, 0.45]}
    methods: [B, D]
    runs: 2000
  Three effects:
    analysis: setpoint
    scenario: {random_slope: true, individuals: true}
    methods: [D]
  Hard change points:
    analysis: setpoint
    scenario: {sd_slope: 0, design: sparse, people: 60}
    methods: [D]
    runs: 400
