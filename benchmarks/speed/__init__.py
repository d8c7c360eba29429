"""voicefed beside its peers: `make bench`."""
