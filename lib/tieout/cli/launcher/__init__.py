"""What spark-submit.sh runs: it starts the job, passes signals on, and ends with the job's own result."""
