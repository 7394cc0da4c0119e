"""The peer that a team would build: features written by hand, under LightGBM that is refitted.

`jobs` and `everyday` answer from one table, `related` from a folder of tables, and `databases` from
a database. They share `timeline`, `trees` and `measures`. `forecast_sets` has the published splits.
"""
