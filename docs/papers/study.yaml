# `make reproduce` runs this study. It needs no data.
title: The papers' simulations, reproduced
simulations:
  Set point Table III:
    ready: setpoint_table_3
  Set point sparse design:
    ready: setpoint_sparse
    engines: [python]
  Single copy Table 1:
    ready: single_copy_table_1
    engines: [python]
  Single copy Table 2:
    ready: single_copy_table_2
    engines: [python]
