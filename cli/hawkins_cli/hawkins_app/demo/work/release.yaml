objective: Release the billing service
topic: releases
agents:
  deployer: {command: [sh, deployer.sh]}
steps:
  - id: build
    run: echo built >> builds.log; echo "billing.tar.gz, 14 MB"
  - id: upload
    # The first upload hangs, which gives the demo its moment to kill the run.
    run: if [ ! -e uploading ]; then touch uploading; sleep 60; fi; echo uploaded
  - id: deploy
    agent: deployer
    message: Deploy the billing service to staging.
    retries: 1
