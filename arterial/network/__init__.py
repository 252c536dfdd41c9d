"""Road maps, read into directed links."""
