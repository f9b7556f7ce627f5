# GitHub Actions: runs a project each morning. A runner's disk is thrown away, so the evidence must live elsewhere.
# In tieout.yaml, write:  output: {evidence: "${EVIDENCE}", delta: "${DELTA}", mask_key: "${MASK_KEY}"}
name: tieout daily
on:
  schedule: [{cron: "0 6 * * *"}]
  workflow_dispatch:
permissions: {contents: read, id-token: write}
concurrency: {group: tieout, cancel-in-progress: false}
jobs:
  daily:
    runs-on: ubuntu-latest
    env:
      EVIDENCE: s3://acme-audit-evidence/tieout  # a bucket with Object Lock: see conf/aws/evidence.yaml
      DELTA: s3://acme-tieout-work/tieout
      MASK_KEY: ${{ secrets.MASK_KEY }}
      TIEOUT_SIGNING_KEY: ${{ secrets.TIEOUT_SIGNING_KEY }}
      TIEOUT_ATTEMPT: ${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v4
      - uses: aws-actions/configure-aws-credentials@v4
        with: {role-to-assume: "${{ vars.TIEOUT_ROLE }}", aws-region: us-east-1}
      # Here, install tieout from where you keep it.
      - name: Check yesterday
        run: tieout daily tieout.yaml
      - name: Fail if any earlier day is failed or missing
        if: always()
        run: tieout status tieout.yaml
      - name: Verify the evidence, and write the pages
        if: always()
        run: |
          tieout report tieout.yaml --out site/overview.html
          tieout verify tieout.yaml
      - uses: actions/upload-artifact@v4  # a run's page shows the rows that differ: mind who can read it
        if: always()
        with: {name: pages, path: site}
