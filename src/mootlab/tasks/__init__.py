"""Items, where they come from, and how answers to them are read and graded."""
