# Coverage of the trajectories' intervals, in simulated cohorts of the thesis's size and make-up.
title: Trajectories, coverage in simulated cohorts
engines: [python]
simulations:
  Trajectories:
    analysis: trajectories
    runs: 1000
  # A much faster rise, to show where the default basis gives out.
  Steep start:
    analysis: trajectories
    scenario:
      markers: 1
      cd4: {days: [45, 45, 45, 45]}
      basis_size: [10, 20]
    methods: [gamm]
    runs: 200
