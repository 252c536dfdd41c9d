"""The one reader of tabular files: `members` opens them, `delimited` splits text, and `rows` gives them meaning."""
