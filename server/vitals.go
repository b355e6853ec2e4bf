package server

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/partmap/partmap/api"
)

// vitals measures the node's machine.
func (s *Server) vitals() api.Vitals {
	usage, _ := vfs.Default.GetDiskUsage(s.config.DataDir) // zeros say that it failed
	syncTime, syncs := s.metrics.RecentSyncs()
	v := api.Vitals{SyncTime: api.Duration(syncTime), Syncs: syncs, FreeBytes: usage.AvailBytes, DiskBytes: usage.TotalBytes, DiskLow: s.space.Low()}
	if certificate := s.secrets.certificate; certificate != nil {
		v.CertificateBegins, v.CertificateEnds = certificate.Validity()
	}
	return v
}
