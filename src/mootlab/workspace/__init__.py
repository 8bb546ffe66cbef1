"""The glue between the library and a workspace of notebooks, profiles, Ploomber and DVC."""
