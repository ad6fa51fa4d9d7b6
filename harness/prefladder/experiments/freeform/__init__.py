"""Essays, and free time with tools."""
