"""Optimisation problems: batched solvers and their objectives, one file a problem."""

BUILT_IN = (
    "Newsvendor",
    "TopK",
    "Inventory",
    "ShortestPath",
    "Knapsack",
    "GraphPath",
    "Battery",
    "LinearProgram",
    "CVXPYProblem",
)
"""The exported problems whose specs are plain data that names no code, so any file may hold one."""
