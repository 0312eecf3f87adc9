title: Set point, where the arms' early falls differ
analysis: setpoint
methods: [E, D]
scenario: {difference: 0, fall: exponential, log_change_point: 3.22, fall_ratio: 0.5}
factors:
  An arm: {4: {people: 8}, 30: {people: 60}}
checks:
  False positives: {term: "arm[treated]", measure: false_positives}
  Set point covered: {term: setpoint}
