"""The vLLM back end, whose engine lives in a worker process."""
