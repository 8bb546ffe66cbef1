"""MALLM's flags and JSON files, translated to and from our studies and tables."""
