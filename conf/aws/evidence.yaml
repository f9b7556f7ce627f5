AWSTemplateFormatVersion: "2010-09-09"
Description: The Object Lock bucket, the work bucket and the signing key of tieout, with the runner's and the auditor's policies.

Parameters:
  EvidenceBucketName: {Type: String}
  WorkBucketName: {Type: String}
  SecretPrefix: {Type: String, Default: tieout/}
  RunnerRoleName: {Type: String, Default: tieout-runner}

Resources:
  Evidence:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref EvidenceBucketName
      # tieout sets each object's retention. COMPLIANCE mode cannot be shortened by anyone, the root user included.
      ObjectLockEnabled: true
      VersioningConfiguration: {Status: Enabled}
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}

  EvidencePolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Evidence
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: NoDeleteMarkers
            Effect: Deny
            Principal: "*"
            Action: s3:DeleteObject
            Resource: !Sub ${Evidence.Arn}/*
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Evidence.Arn, !Sub "${Evidence.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Work:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Ref WorkBucketName
      PublicAccessBlockConfiguration: {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}

  SigningKey:
    Type: AWS::KMS::Key
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Signs tieout's evidence
      KeySpec: ECC_NIST_P256
      KeyUsage: SIGN_VERIFY
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Sid: IamDecides
            Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: kms:*
            Resource: "*"

  SigningKeyAlias:
    Type: AWS::KMS::Alias
    Properties: {AliasName: alias/tieout-evidence, TargetKeyId: !Ref SigningKey}

  AuditorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reads and verifies. The runner needs it too.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            # Without ListBucket, S3 answers 403 for an object that is missing.
            Action: [s3:ListBucket, s3:ListBucketVersions, s3:GetBucketObjectLockConfiguration]
            Resource: !GetAtt Evidence.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:GetObjectVersion, s3:GetObjectRetention]
            Resource: !Sub ${Evidence.Arn}/*
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetObject]
            Resource: [!GetAtt Work.Arn, !Sub "${Work.Arn}/*"]
          - Effect: Allow
            Action: [kms:DescribeKey, kms:GetPublicKey]
            Resource: !GetAtt SigningKey.Arn

  RunnerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Adds evidence, signs, and keeps the Delta tables.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            # `tieout check` begins an upload and aborts it.
            Action: [s3:PutObject, s3:PutObjectRetention, s3:AbortMultipartUpload]
            Resource: !Sub ${Evidence.Arn}/*
          - Effect: Allow
            Action: [s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload, s3:ListMultipartUploadParts]
            Resource: !Sub ${Work.Arn}/*
          - Effect: Allow
            Action: [s3:ListBucketMultipartUploads, s3:GetBucketLocation]
            Resource: !GetAtt Work.Arn
          - Effect: Allow
            Action: kms:Sign
            Resource: !GetAtt SigningKey.Arn
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${SecretPrefix}*

  # EMR's managed policy lets its service role hand only EMR_EC2_DefaultRole to the nodes.
  EmrPassRolePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Attach it to EMR's service role, so that a cluster's nodes can have the runner's role.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: iam:PassRole
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${RunnerRoleName}
            Condition: {StringLike: {iam:PassedToService: ec2.amazonaws.com*}}

Outputs:
  EmrPassRolePolicy: {Value: !Ref EmrPassRolePolicy}
  RunnerPolicy: {Value: !Ref RunnerPolicy}
  AuditorPolicy: {Value: !Ref AuditorPolicy}
  SigningKey: {Value: !GetAtt SigningKey.Arn}
