# The simulation behind setpoint.md. It needs no data.
title: Viral set point, by simulation
simulations:
  Table III:
    ready: setpoint_table_3
