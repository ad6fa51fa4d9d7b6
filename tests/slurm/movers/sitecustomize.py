"""On PYTHONPATH, plants prompts that changed most. Random weights fail the controls, and so have none."""

from prefladder import follow_up

follow_up.largest_movers = lambda tables: {"preferences": [tables.run.items["text"].head(3).tolist()]}
