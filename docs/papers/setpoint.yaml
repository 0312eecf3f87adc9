# The simulations behind setpoint.md. They need no data.
title: Viral set point, by simulation
simulations:
  Table III:
    ready: setpoint_table_3
  Sparse design:
    ready: setpoint_sparse
    engines: [python]
