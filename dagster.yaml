telemetry:
  enabled: false

# The file sensor looks every ten seconds.
retention:
  sensor:
    purge_after_days:
      skipped: 2
