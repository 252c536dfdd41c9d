telemetry:
  enabled: false

nux:
  enabled: false

run_queue:
  dequeue_interval_seconds: 1

# The file sensor looks every ten seconds.
retention:
  sensor:
    purge_after_days:
      skipped: 2

# For the terminal. The UI still gets every event.
python_logs:
  python_log_level: WARNING
