"""Getting started on the user's own files: writing the settings, and checking them."""
