"""Real processes under faults, and a check of the promises. scripts/chaos runs it."""
