package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"parley/internal/identity"
	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// WitnessSchema creates the table of each witness's latest report.
var WitnessSchema = store.Migration{Name: "witnesses/1", SQL: `CREATE TABLE witnesses (workload TEXT PRIMARY KEY, report BLOB NOT NULL);`}

const (
	// ownWitness stands for the server's child, whose ID is new at each start.
	ownWitness = "child"
	lateAfter  = 5 * time.Minute
)

// Witnessing bounds how much of the log may go unwitnessed, once a witness has reported.
type Witnessing struct {
	// Dir is where the server's own witness keeps its state. If it is empty there is none.
	Dir        string
	MaxBacklog int64
	MaxSilence time.Duration
}

// Witnesses hears from the domain's witnesses, and holds what is sensitive while they are too far behind.
type Witnesses struct {
	Witnessing
	Log *Service
}

// Extension gives a witness the latest checkpoint. A log that has shrunk has no proof to give.
func (w *Witnesses) Extension(ctx context.Context, _ *workloads.Caller, in *spec.WitnessQuery) (spec.Extension, error) {
	latest, err := w.Log.current(ctx)
	var proof tlog.TreeProof
	if err == nil && in.OldSize > 0 && in.OldSize <= latest.size {
		proof, err = tlog.ProveTree(latest.size, in.OldSize, w.Log.newTree(ctx))
	}
	return spec.Extension{Note: latest.note, Consistency: specHashes(proof), Succession: w.Log.succession().Of(spec.AuditKey)}, err
}

// Testify records a witness's report.
func (w *Witnesses) Testify(ctx context.Context, caller *workloads.Caller, in *spec.WithBody[spec.Testimony]) (spec.Empty, error) {
	seen, err := spec.OpenCheckpoint(in.Body.Note, w.Log.ledger.Domain().Name, w.Log.keyring)
	if err != nil {
		return spec.Empty{}, spec.Errorf(spec.InvalidRequest, "%v", err)
	}
	id := caller.ID
	if caller.Child {
		id = ownWitness
	}
	return spec.Empty{}, w.Log.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record := caller.Record("audit.witness", "")
		record.Details["size"], record.Reason = strconv.FormatInt(seen.N, 10), string(in.Body.Alarm)
		tx.Record(record)
		report := spec.Witness{Name: caller.Name, Testimony: in.Body, Size: seen.N, ReportedAt: tx.Now()}
		tx.Project(`INSERT INTO witnesses VALUES ($1, $2) ON CONFLICT (workload) DO UPDATE SET report = $2`, id, []byte(spec.MustEncode(report)))
		return nil
	})
}

// Health tells an auditor how well the log is witnessed.
func (w *Witnesses) Health(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.AuditHealth, error) {
	if err := w.Log.check(ctx, caller); err != nil {
		return spec.AuditHealth{}, err
	}
	return w.State(ctx)
}

// Admit refuses a sensitive disclosure or change while the log is past a ceiling, or is known to be false.
func (w *Witnesses) Admit(ctx context.Context) error {
	health, err := w.State(ctx)
	if err == nil && health.State == spec.AuditHolding {
		return spec.Errorf(spec.AuditHold, "this is held until the audit log is witnessed again; tell an administrator, who can run 'parley audit witnesses'")
	}
	return err
}

// State is [Witnesses.Health] for the server itself.
func (w *Witnesses) State(ctx context.Context) (health spec.AuditHealth, err error) {
	health.State, health.Ceiling = spec.Unwitnessed, w.MaxBacklog
	health.Witnesses, err = store.List(ctx, w.Log.db, func(row store.Row) (report spec.Witness, err error) {
		data, err := store.Value[[]byte](row)
		if err == nil {
			err = json.Unmarshal(data, &report)
		}
		return report, err
	}, `SELECT report FROM witnesses WHERE workload IN (SELECT id FROM workloads WHERE revoked_at = 0) OR workload = $1 AND $2 ORDER BY workload`, ownWitness, w.Dir != "")
	if err != nil || len(health.Witnesses) == 0 {
		return health, err
	}
	best := slices.MaxFunc(health.Witnesses, func(a, b spec.Witness) int { return int(a.Size - b.Size) })
	health.Backlog = max(0, w.Log.ledger.Position()-best.Size)
	silence := w.Log.ledger.Now().Sub(best.ReportedAt).Round(time.Second)
	accuser := slices.IndexFunc(health.Witnesses, func(w spec.Witness) bool { return w.Alarm == spec.AlarmGap || w.Alarm == spec.AlarmFork })
	health.State = spec.AuditHolding
	switch {
	case accuser >= 0:
		health.Cause = fmt.Sprintf("the witness %q has found a %s", health.Witnesses[accuser].Name, health.Witnesses[accuser].Alarm)
	case health.Backlog > w.MaxBacklog:
		health.Cause = fmt.Sprintf("%d entries are not witnessed, and the ceiling is %d", health.Backlog, w.MaxBacklog)
	case silence > w.MaxSilence:
		health.Cause = fmt.Sprintf("no witness has reported for %s, and the ceiling is %s", silence, w.MaxSilence)
	case silence > lateAfter || best.Alarm != "":
		health.State, health.Cause = spec.AuditDegraded, fmt.Sprintf("the witnesses have seen nothing after entry %d", best.Size)
	default:
		health.State = spec.Witnessed
	}
	return health, nil
}
