"""A module a source, over what they share: `reading` a file, keeping `raw` rows, and `cleaning` a day of them."""
