"""S3 with Object Lock, KMS, STS, RDS and Secrets Manager, through boto3's usual settings."""
