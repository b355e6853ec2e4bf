package httpapi_test

import "testing"

func TestACheckupTellsOfTheClusterAndItsMapsButForWhatIsIgnored(t *testing.T) {
	t.Parallel()
	r := start(t, options{})
	r.do("PUT /v1/partitions/p0", `{"owner":null}`).want(201)
	r.do("GET /v1/cluster/health", "").want(200, `"healthy":false,"has_majority":true`, `"findings":[{"code":"unowned"`, `"code":"backup_overdue"`)
	r.do("GET /v1/backup", "").want(200)
	r.do("GET /v1/cluster/health?ignore=unowned,no_spare", "").want(200, `"healthy":true`, `"last_backup":"`, `"findings":[],"ignored":2`)
	for _, codes := range []string{"", "unowend", "unowned,", "no_majority", "unowned&ignore=no_spare"} {
		r.do("GET /v1/cluster/health?ignore="+codes, "").want(400)
	}
}
