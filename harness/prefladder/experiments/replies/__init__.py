"""What a checkpoint replies to each prompt: whether it refuses, how much it writes, and if it is right."""
