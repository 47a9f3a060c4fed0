apiVersion: v2
name: skillkeep
description: A gateway that hosts private Agent Skills
version: 0.1.0
appVersion: 0.1.0
# For user namespaces and procMount.
kubeVersion: ">=1.33.0-0"
