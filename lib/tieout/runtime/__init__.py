"""What the process runs on: Spark, its jars, Java, YARN, folders, secret stores and AWS."""
