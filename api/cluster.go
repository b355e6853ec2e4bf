package api

// Role is a node's part in the cluster.
type Role string

// The roles.
const (
	Leader    Role = "leader"
	Follower  Role = "follower"
	Candidate Role = "candidate"
	Learner   Role = "learner"
)

// Status is one node's view of itself. It needs no majority.
type Status struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Leader is "" while the node knows of none.
	Leader string `json:"leader"`
	Term   uint64 `json:"term"`
	// Commit and Applied are indexes in the Raft log.
	Commit    uint64   `json:"commit"`
	Applied   uint64   `json:"applied"`
	Revision  Revision `json:"revision"`
	ClusterID string   `json:"cluster_id"`
	Version   string   `json:"version"`
}

// Cluster is one node's view of all the members. It needs no majority.
type Cluster struct {
	Leader   string `json:"leader"`
	Term     uint64 `json:"term"`
	Majority int    `json:"majority"`
	// Tolerates is how many more voters can fail before the majority is lost.
	Tolerates int       `json:"tolerates"`
	Members   []Member  `json:"members"`
	Warnings  []Warning `json:"warnings"`
}

// Member is one node of the cluster.
type Member struct {
	Name          string `json:"name"`
	PeerAddress   string `json:"peer_address"`
	ClientAddress string `json:"client_address"`
	Zone          string `json:"zone"`
	Voter         bool   `json:"voter"`
	Reachable     bool   `json:"reachable"`
	Applied       uint64 `json:"applied"`
}

// Warning is something that an operator should put right.
type Warning struct {
	Code    WarningCode `json:"code"`
	Message string      `json:"message"`
}

// WarningCode says what a warning is about.
type WarningCode string

// The warnings about a cluster.
const (
	EvenSize          WarningCode = "even_size"
	ZoneHoldsMajority WarningCode = "zone_holds_majority"
	NoSpare           WarningCode = "no_spare"
)
