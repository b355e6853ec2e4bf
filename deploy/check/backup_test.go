package check

import (
	"os"
	"path/filepath"
	"testing"
)

// startSecuredNode returns a cluster of one that has TLS, tokens and a backup from the CronJob, and what takes another.
func startSecuredNode(t *testing.T, values string) (k *kube, node *pod, backUp func()) {
	m := render(t, "--set", secured+",founders=1,replicas=1,backup.claim=backups,"+values)
	k = newKube(t, m.services)
	node = k.startSet(m.statefulSets[0], 0)[0]
	k.exec(node, "set p7 s4")
	backUp = func() {
		job := k.start("backup", m.cronJobs[0].Spec.JobTemplate.Spec.Template)
		if k.awaitExit(job); !job.process.ProcessState.Success() {
			t.Fatalf("the backup ended with %v", job.process.ProcessState)
		}
	}
	backUp()
	return k, node, backUp
}

func TestTheCronJobKeepsTheNewestBackups(t *testing.T) {
	t.Parallel()
	k, _, backUp := startSecuredNode(t, "backup.keep=2")
	saved := func() []os.DirEntry {
		files, err := os.ReadDir(filepath.Join(k.dir, "backup", "backups"))
		must(t, err)
		return files
	}
	first := saved()[0]
	backUp()
	backUp()
	if files := saved(); len(files) != 2 || files[0].Name() <= first.Name() {
		t.Errorf("the claim holds %v, and the first backup was %v", files, first)
	}
}
