# docs/kubernetes.md says how to install, scale and upgrade.

# Required: what you built from the Dockerfile and pushed, with its tag or digest.
image: ""
imagePullSecrets: []

# The number of nodes. Before you lower it, remove the members that are to go.
replicas: 3
# How many of the first pods found the cluster: 3, or 1 for a trial. The rest join.
# It cannot change once installed.
founders: 3

# The names of Secrets that exist in the namespace. Give all three, or set insecure.
secrets:
  tls: ""         # tls.crt, tls.key and ca.crt
  tokens: ""      # tokens, and admin.token, which is one of them; for backups also backup.token
  clusterKey: ""  # cluster.key
# No TLS, tokens or cluster key: whoever reaches a pod can do anything.
insecure: false

storage:
  size: 10Gi
  className: ""  # empty for the default class

# A CronJob that saves backups, if you name a claim for them.
backup:
  claim: ""  # a PersistentVolumeClaim that exists in the namespace, and so outlives the release
  schedule: "17 */6 * * *"
  keep: 28

# One pod to a machine, and evenly over zones: "preferred", or "required", with
# which a pod stays pending until there is such a place.
spread: preferred

# Any of log-format, log-level, election-timeout, snapshot-every, history-limit and metrics-maps.
settings: {}

resources:
  requests:
    cpu: 250m
    memory: 512Mi

# The image's user. The group lets it write its volume and read its secrets.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

clusterDomain: cluster.local
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
