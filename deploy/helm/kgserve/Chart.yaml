apiVersion: v2
name: kgserve
description: Link prediction for knowledge graphs, with its training
type: application
version: 0.1.0
appVersion: 0.1.0
# For a Job's podReplacementPolicy.
kubeVersion: ">=1.29.0-0"
