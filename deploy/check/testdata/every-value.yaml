image: partmap:v1
imagePullSecrets: [{name: pull}]
replicas: 5
secrets: {tls: "1", tokens: "no", clusterKey: key}
storage: {size: 20Gi, className: fast}
spread: required
settings: {log-format: json, log-level: warn, election-timeout: 2s, snapshot-every: 5000, history-limit: 2000000, metrics-maps: 0}
backup: {claim: "7", schedule: "@daily", keep: 2000000}
resources:
  limits: {memory: 2Gi}
clusterDomain: example.internal
podAnnotations: {scrape: "true"}
nodeSelector: {pool: control}
tolerations: [{key: control, operator: Exists}]
priorityClassName: high
