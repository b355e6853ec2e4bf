package checkup

import (
	"fmt"
	"time"

	"github.com/partmap/partmap/api"
	"github.com/partmap/partmap/internal/level"
)

// maxBackupAge leaves a daily backup some slack. It is also that of the alert PartmapBackupOverdue.
const maxBackupAge = 26 * time.Hour

func (j *judgement) judgeBackup() {
	j.result.LastBackup = j.LastBackup
	overdue := api.Finding{Code: api.FindingBackupOverdue, Severity: api.SeverityWarning}
	switch age := j.Now.Sub(j.LastBackup); {
	case j.Cluster.Level < int(level.Health):
		j.leaveUnchecked("the last backup: a cluster notes it only from level 2")
	case j.LastBackup.IsZero():
		overdue.Message = "the cluster knows of no backup"
		overdue.Remedy = `run "partmap backup FILE", and then on a schedule, as partmap-backup.timer or the chart's CronJob does`
		j.find(overdue)
	case age > maxBackupAge:
		overdue.Message = fmt.Sprintf("the last backup was taken %d hours ago", int(age.Hours()))
		overdue.Remedy = `run "partmap backup FILE", and see why the scheduled one fails`
		j.find(overdue)
	}
}
