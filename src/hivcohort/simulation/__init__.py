"""Simulation studies of the analyses' methods. An analysis plugs in by its modules' names:

`scenarios.Scenario`    the parameters, each with a default
`simulate.draw`         scenario and random generator -> data
`replicate.METHODS`     the methods that `replicate.analyse` can fit to the data
`replicate.truth`       scenario -> the true value of each term to be scored
`replicate.like_study`  cohort, settings and fits -> the scenario that mimics them
"""
