# Settings for "partmap serve --config FILE". Each key is the name of a flag:
# "partmap serve --help" explains them. A flag beats a PARTMAP_* variable, which
# beats this file.
#
# As it stands, this is a durable cluster of one, on loopback.

name: A
data-dir: /var/lib/partmap/node
listen: 127.0.0.1:7400

# For three machines, give each its own name and addresses, the same founders and
# the same cluster key, before its first start.
#listen: 10.0.0.1:7400
#cluster: A=10.0.0.1:7401,B=10.0.0.2:7401,C=10.0.0.3:7401
#zone: rack1

# A node that is added later names running nodes in place of the founders.
#join: 10.0.0.1:7400,10.0.0.2:7400

# Beyond loopback a node needs these files, readable by its user alone.
# "partmap token create" adds to the auth file, and "partmap keygen" makes the key.
#tls-cert: /etc/partmap/node.crt
#tls-key: /etc/partmap/node.key
#auth-file: /etc/partmap/tokens
#cluster-key: /etc/partmap/cluster.key

#election-timeout: 1s
#history-limit: 1000000
#metrics-maps: 250
