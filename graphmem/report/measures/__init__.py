"""The statistics of a report: means, lift, habits and kinds of error. No I/O."""
