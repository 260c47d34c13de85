package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"

	"parley/spec"
)

const defaultAuditEntries = 100

var auditCommands = command{use: "audit", short: "Read and check the log of decisions", subcommands: []command{
	{use: "list", short: "List decisions, newest first", run: listAudit, flags: []flag{
		{"person", "only those about what this `PERSON` did"},
		{"show", "`all|changes|denials`; changes leaves out events in rooms (default all)"},
		{"limit", "stop after `N` entries (default 100)"},
	}},
	{
		use: "verify", short: "Check every entry against the server's signed checkpoint", run: verifyAudit,
		long:  "It keeps the checkpoint, so that the next run also proves that the log has only grown.",
		flags: []flag{{"checkpoint", "keep it in this `FILE` (default: in the profile)"}},
	},
	{use: "witnesses", short: "Say how well the log is witnessed, and whether anything is held", run: showWitnesses},
	{use: "policies [ID]", short: "List the policies in force, or print one", run: listPolicies},
}}

func listAudit(s *session) error {
	limit, err := s.number("limit")
	if err != nil {
		return err
	}
	limit = cmp.Or(limit, defaultAuditEntries)
	query := spec.AuditQuery{Show: s.value("show"), Limit: min(limit, spec.MaxPageEvents)}
	if query.Person, err = s.optionalPerson("person"); err != nil {
		return err
	}
	entries := func(yield func(*spec.AuditEntry, error) bool) {
		for entry, err := range s.client.Audit(s.ctx, query) {
			if limit--; !yield(entry, err) || limit == 0 {
				return
			}
		}
	}
	return list(s, entries, "ENTRY,TIME,WHO,ACTION,OUTCOME,RESOURCE,WHY", func(entry *spec.AuditEntry) row {
		who, decision := "", entry.Decision
		if entry.Who != nil {
			who = "@" + entry.Who.Handle
		}
		outcome := cmp.Or(when(decision.Allowed, "allowed"), "denied")
		return row{entry.Position, entry.Time, who, decision.Action, outcome, decision.Resource, cmp.Or(decision.Reason, join(decision.Policies))}
	})
}

func verifyAudit(s *session) error {
	// Named after the device, so that a profile that is signed in elsewhere starts afresh.
	path := cmp.Or(s.value("checkpoint"), filepath.Join(s.dir, "checkpoint-"+s.client.Identity().Thumbprint+".json"))
	var earlier *spec.Checkpoint
	if data, err := os.ReadFile(path); err == nil {
		if err := json.Unmarshal(data, &earlier); err != nil {
			return fmt.Errorf("%s is not a checkpoint: %w", path, err)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	latest, err := s.client.VerifyAudit(s.ctx, earlier)
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(path, spec.MustEncode(latest), 0o600); err != nil {
		return err
	}
	result := struct {
		spec.Checkpoint
		Extends int64 `json:"extends,omitzero"`
	}{Checkpoint: latest}
	if earlier != nil {
		result.Extends = earlier.Size
	}
	return s.report(result, "Verified the log up to entry %d%s", latest.Size, when(earlier != nil, fmt.Sprintf("; it extends the checkpoint at %d", result.Extends)))
}

func listPolicies(s *session) error {
	inForce, err := call(s, spec.ListPolicies, spec.Empty{})
	if err != nil || !s.has("ID") {
		return list(s, each(inForce.Policies, err), "ID,EFFECT,REASON", func(p *spec.PolicyText) row { return row{p.ID, p.Effect, p.Reason} })
	}
	for _, policy := range inForce.Policies {
		if policy.ID == strings.TrimSpace(s.value("ID")) {
			return s.reportDocument(policy, policy.Cedar, "\n")
		}
	}
	return spec.Errorf(spec.NotFound, "no policy has the ID %q", s.value("ID"))
}

func showWitnesses(s *session) error {
	health, err := call(s, spec.GetAuditHealth, spec.Empty{})
	if err != nil {
		return err
	}
	fields := []row{{"State", health.State}, {"Cause", health.Cause}, {"Backlog", when(health.State != spec.Unwitnessed, cellText(health.Backlog))}}
	for _, w := range health.Witnesses {
		fields = append(fields, row{"Witness", w.Name + ": entry " + cellText(w.Size) + " at " + cellText(w.ReportedAt) + when(w.Alarm != "", ", ALARM: "+string(w.Alarm))})
	}
	return s.describe(health, fields...)
}
