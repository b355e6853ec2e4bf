package e2e

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/partmap/partmap/api"
)

// Every later version must open these files whole. Until the first release they may be made again:
//
//	go test ./e2e -run TestThisVersionOpens -rewrite-formats
//
// After it, a new format gets a directory beside this one.
const (
	keptDataDir = "testdata/format1/data.zip" // zipped, since the log is mostly preallocated zeros
	keptBackup  = "testdata/format1/backup"
	keptAnswers = "testdata/format1/answers.json"
)

var rewriteFormats = flag.Bool("rewrite-formats", false, "make the kept data directory and backup again, with this version")

// keptState is what the version that wrote the files said of them.
type keptState struct {
	Lease string `json:"lease"`
	// Live and Restored are answers, by path.
	Live     map[string]any `json:"live"`
	Restored map[string]any `json:"restored"`
}

func TestThisVersionOpensTheKeptDataDirectoryAndBackup(t *testing.T) {
	t.Parallel()
	if *rewriteFormats {
		writeFormats(t)
	}
	var kept keptState
	must(t, json.Unmarshal([]byte(contentOf(t, keptAnswers)), &kept))
	archive, err := zip.OpenReader(keptDataDir)
	must(t, err)
	defer archive.Close()
	n := newNode(t, "A")
	must(t, os.CopyFS(n.dataDir, archive))
	n.start()
	n.writeUnderKey() // p7 has moved on since, so a second run would show
	n.want(http.StatusOK, "PUT /v1/leases/"+kept.Lease+patient, "")
	wantWithin(t, "the data directory", kept.Live, n.everything(false))

	n.kill()
	n.restore(keptBackup)
	n.start()
	wantWithin(t, "the backup", kept.Restored, n.everything(true))
}

func (n *node) writeUnderKey() {
	n.want(http.StatusCreated, "PUT /v1/partitions/p7"+patient, "s4", "Idempotency-Key: first")
}

// everything reads the whole state. A restore's revision comes from the clock, and is given as 0.
func (n *node) everything(restored bool) map[string]any {
	answers := map[string]any{}
	revision := fmt.Sprint(n.list().Revision)
	for _, path := range []string{
		"/v1/maps", "/v1/locks", "/v1/partitions", "/v1/history",
		"/v1/maps/orders/partitions", "/v1/maps/orders/partitions?owner=s1", "/v1/maps/orders/servers", "/v1/maps/orders/history",
	} {
		a := n.want(http.StatusOK, "GET "+path, "")
		if restored {
			a.body = strings.ReplaceAll(a.body, revision, "0")
		}
		value, err := decode[any](a)
		must(n.t, err)
		answers[path] = value
	}
	return answers
}

// wantWithin compares JSON values, and lets a later version add fields.
func wantWithin(t *testing.T, where string, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		if fields, ok := got.(map[string]any); ok {
			for name := range want {
				wantWithin(t, where+" "+name, want[name], fields[name])
			}
			return
		}
	case []any:
		if items, ok := got.([]any); ok && len(items) == len(want) {
			for i := range want {
				wantWithin(t, fmt.Sprint(where, " ", i), want[i], items[i])
			}
			return
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", where, got, want)
	}
}

// writeFormats makes each kind of state twice: once flushed, and once only in the log.
func writeFormats(t *testing.T) {
	n := newNode(t, "A")
	n.start()
	n.writeUnderKey()
	n.want(http.StatusCreated, "PUT /v1/maps/orders", `{"partitions":4,"hash":"kafka-murmur2","standbys":1,"failover":"in_sync"}`)
	var kept keptState
	for i, server := range []string{"s1", "s2"} {
		orders := "/v1/maps/orders/"
		n.want(http.StatusCreated, "PUT "+orders+"servers/"+server, `{"address":"192.0.2.1:9000","zone":"east","weight":1.5}`)
		n.want(http.StatusCreated, "PUT "+orders+"servers/spare-"+server, `{}`)
		kept.Lease = cmp.Or(kept.Lease, fetch[api.Lease](n.endpoint, "POST "+orders+"servers/"+server+"/lease", `{"ttl":"1h"}`).ID)
		n.want(http.StatusCreated, "POST /v1/locks/of-"+server, `{"holder":"mover","ttl":"1h"}`)
		partition := fmt.Sprint(orders, "partitions/p", i)
		n.want(http.StatusOK, "PUT "+partition+"?reason=placed", `{"owner":"`+server+`","standbys":["s8","s9"],"in_sync":["s8"],"meta":{"range":"a-f"}}`)
		n.want(http.StatusOK, "POST "+partition+"/handoff", `{"to":"spare-`+server+`","timeout":"24h"}`)
		n.want(http.StatusOK, "POST /v1/changes", "gone -> s1\np7 -> "+server)
		n.want(http.StatusNoContent, "DELETE /v1/partitions/gone", "")
		n.command("verify")
		if i == 0 {
			n.terminate()
			n.start()
		}
	}
	kept.Live = n.everything(false)
	must(t, os.MkdirAll(filepath.Dir(keptBackup), 0o755))
	must(t, os.WriteFile(keptBackup, []byte(contentOf(t, n.backup())), 0o644))
	n.kill()

	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	must(t, cmp.Or(archive.AddFS(os.DirFS(n.dataDir)), archive.Close()))
	must(t, os.WriteFile(keptDataDir, zipped.Bytes(), 0o644))

	n.restore(keptBackup)
	n.start()
	kept.Restored = n.everything(true)
	answers, err := json.MarshalIndent(kept, "", " ")
	must(t, cmp.Or(err, os.WriteFile(keptAnswers, append(answers, '\n'), 0o644)))
}
