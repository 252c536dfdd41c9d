"""The report: one page that needs no network, and shows nobody's id or track."""

REPORT = "report/index.html"
