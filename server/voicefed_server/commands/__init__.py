"""The subcommands of `voicefed-server`. Each imports only what it needs, when it runs."""
