# A prompt is given as its author wrote it, with nothing before it.
instruction: ""
