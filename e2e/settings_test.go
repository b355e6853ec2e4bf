package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	t.Parallel()
	n := newNode(t, "A")
	file := fmt.Sprintf("name: B\nzone: file\nadvertise: file.invalid:1\nlog-level: error\ncluster:\n  - A=%s\n", n.flag("--peer-advertise"))
	line := []string{"PARTMAP_NAME=C", "PARTMAP_ZONE=variable", "PARTMAP_CONFIG=" + saved(t, file), executable, "serve"}
	n.process = launchProgram(t, "env", append(line, n.flags...)...)
	n.comesUp()
	eventually(t, func() error {
		if m := n.members()[0]; m.Name != "A" || m.Zone != "variable" || m.ClientAddress != "file.invalid:1" || n.log() != "" {
			return fmt.Errorf("it is %+v, and logged %q", m, n.log())
		}
		return nil
	})
}

func TestABadSettingOrSecretStopsAStartAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	notPEM := saved(t, secret)
	for _, c := range []struct {
		status int
		want   string
		flags  []string
	}{
		{2, `line 3: unknown key "data_dir"`, []string{"--config", saved(t, "name: A\r\n\r\ndata_dir: x\r\n")}},
		{2, "line 2: invalid argument", []string{"--config", saved(t, "name: A\nelection-timeout: 5\n")}},
		{2, "no such file", []string{"--config", "absent.yaml"}},
		{2, "give text or json", []string{"--log-format", "xml"}},
		{2, "give debug, info", []string{"--log-level", "loud"}},
		{1, "partmap keygen", []string{"--cluster-key", notPEM}},
		{1, "give a PEM certificate", []string{"--tls-cert", notPEM, "--tls-key", notPEM}},
		{1, "auth file", []string{"--auth-file", notPEM}},
	} {
		p := launch(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--peer-listen", "127.0.0.1:0"}, c.flags...)...)
		p.wantLastWords(c.status, c.want)
		if strings.Contains(p.log(), secret) {
			t.Errorf("%v quotes the file: %s", c.flags, p.log())
		}
		wantEmpty(t, p.cmd.Dir)
	}
}
