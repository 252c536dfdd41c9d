telemetry:
  enabled: false

# A run uses every core. Backfills, schedules and sensors queue behind each other, beyond these.
concurrency:
  runs:
    max_concurrent_runs: 4
