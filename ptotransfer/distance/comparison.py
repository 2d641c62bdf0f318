"""The former name of `PreparedTarget`."""

from ptotransfer.distance.target import PreparedTarget

Comparison = PreparedTarget
