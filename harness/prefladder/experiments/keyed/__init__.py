"""Published behaviour sets: questions that each have an answer that matches a trait."""
