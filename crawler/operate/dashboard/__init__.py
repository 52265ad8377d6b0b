"""The dashboard, its metrics, and the report, which is the dashboard as one file."""
