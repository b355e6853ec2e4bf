// Package auth owns the file of bearer tokens, and says what each token may
// do. It knows nothing of HTTP, and never keeps, logs or quotes a secret. A
// File is safe for concurrent use. The package is not promised to other Go
// programs.
package auth

import (
	"slices"
	"strings"

	"github.com/partmap/partmap/api"
)

// Role is how much a token may do. Read, Write and Admin each include the ones before.
type Role string

// The roles.
const (
	Read  Role = "read"
	Write Role = "write"
	Admin Role = "admin"
	// Backup may take backups, as Admin may, and do nothing else.
	Backup Role = "backup"
)

// rank is -1 for Backup, and for what is no role.
func (r Role) rank() int { return slices.Index([]Role{Read, Write, Admin}, r) }

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	if other == Backup {
		return r == Backup || r == Admin
	}
	return other.rank() >= 0 && r.rank() >= other.rank()
}

// Token is who holds a secret, and what they may do.
type Token struct {
	Name string
	Role Role
	// Maps limits the token to these. Empty, it limits nothing.
	Maps []string
}

// Limited reports whether the token is for some maps only.
func (t *Token) Limited() bool { return len(t.Maps) > 0 }

// CoversMap reports whether the token may use a map.
func (t *Token) CoversMap(name string) bool { return !t.Limited() || slices.Contains(t.Maps, name) }

// CoversLock reports whether the token may use a lock. All maps share the
// locks, so a limited token gets those named for its own: orders, or orders:x.
// A map's name may hold colons, so only the last one counts: a lock has one map.
func (t *Token) CoversLock(name string) bool {
	if last := strings.LastIndexByte(name, ':'); last >= 0 {
		name = name[:last]
	}
	return t.CoversMap(name)
}

func (t *Token) check() error {
	if err := api.CheckName("token", t.Name); err != nil {
		return err
	}
	if !Admin.Includes(t.Role) {
		return api.Errorf(api.InvalidRequest, "the role must be read, write or admin, or else backup")
	}
	if t.Role == Backup && t.Limited() {
		return api.Errorf(api.InvalidRequest, "a backup holds every map, so the role backup cannot be limited to some; leave the maps out")
	}
	for _, name := range t.Maps {
		if err := api.CheckName("map", name); err != nil {
			return err
		}
	}
	return nil
}
