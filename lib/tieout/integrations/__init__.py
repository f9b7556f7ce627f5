"""tieout in Airflow and Dagster. Each starts the `tieout` command, which may be installed in another environment."""
