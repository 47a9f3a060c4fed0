# Yours, built from deploy/Dockerfile.
image: ""
# A Secret whose keys become environment variables: SKILLKEEP_DATABASE_URL, SKILLKEEP_BLOB_URL, SKILLKEEP_MASTER_KEY,
# SKILLKEEP_OPERATOR_KEY, and any SKILLKEEP_MODEL_KEY and AWS_… that you need.
secret: ""
# Any other variables, such as SKILLKEEP_MODEL_URL.
env: {}

replicas: 2
# With any, they run all tasks, and the replicas above only take requests.
workerReplicas: 0
drainSeconds: 20

# Sandboxes' memory and their files count here too.
resources:
  requests: { cpu: "1", memory: 1Gi }
  limits: { memory: 8Gi }

serviceAccountName: default
# Each node needs deploy/seccomp.json at this path, within the kubelet's seccomp folder.
seccompProfile: skillkeep.json
# Each node needs deploy/apparmor/skillkeep-container loaded. Leave it empty where there is no AppArmor.
appArmorProfile: skillkeep-container
