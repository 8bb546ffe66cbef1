"""The study schema, the runner and the tables."""
