"""Chinese and English text."""
