"""What models are given: series by slot, and what was known of each at any time. Arrays are [slot, series]."""
