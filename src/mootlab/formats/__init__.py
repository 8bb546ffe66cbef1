"""Other tools' configs and files, translated to and from ours."""
