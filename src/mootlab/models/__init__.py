"""The only code that talks to a model: the client, the journal and the servers."""
