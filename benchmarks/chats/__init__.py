"""Advice and the judge on logs of real chat agents, on tasks that the memory has not seen."""
