package monitor

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"parley/internal/identity"
	"parley/internal/metrics"
	"parley/internal/store"
	"parley/spec"
)

// Where a check starts to speak up.
const (
	lowDisk, fullDisk = 2 << 30, 100 << 20
	slowAcceptance    = 2 * time.Second
	slowScan          = 10 * time.Minute
	recentTrip        = 15 * time.Minute
	expiresSoon       = 14 * 24 * time.Hour
)

// report collects what one check finds wrong.
type report struct {
	check  string
	faults []spec.Diagnosis
}

func (r *report) add(severity spec.Severity, fix, format string, args ...any) {
	r.faults = append(r.faults, spec.Diagnosis{Check: r.check, Severity: severity, Detail: fmt.Sprintf(format, args...), Fix: fix})
}

// A check returns what to say if it adds no fault, or "" if it does not apply.
var checks = []struct {
	name string
	run  func(*Service, context.Context, *report) (fine string, err error)
}{
	{"disk", (*Service).checkDisk}, {"domain key", (*Service).checkKeyFile}, {"certificate", (*Service).checkCertificate},
	{"clock", (*Service).checkClock}, {"commits", (*Service).checkCommits}, {"background jobs", (*Service).checkJobs},
	{"roles", (*Service).checkRoles}, {"file scans", (*Service).checkScans}, {"audit witnesses", (*Service).checkWitnesses},
	{"partners", (*Service).checkPartners}, {"effects", (*Service).checkEffects}, {"quotas", (*Service).checkQuotas},
	{"administrators", (*Service).checkAdministrators}, {"provisioning", (*Service).checkProvisioning}, {"signals", (*Service).checkSignals},
	{"backups", (*Service).checkBackups}, {"readmission", (*Service).checkReadmission},
	{"policies", (*Service).checkPolicies}, {"stored files", (*Service).checkStoredFiles}, {"identity provider", (*Service).checkIdentityProvider},
}

// Checkup runs every check.
func (s *Service) Checkup(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (checkup spec.Checkup, err error) {
	if err := s.Directory.Check(ctx, caller, inspecting); err != nil {
		return checkup, err
	}
	for _, check := range checks {
		r := &report{check: check.name}
		if fine, err := check.run(s, ctx, r); err != nil {
			r.add(spec.CheckFailed, "Mend that, and check again.", "the check could not be made: %v", err)
		} else if len(r.faults) == 0 && fine != "" {
			r.add(spec.CheckPassed, "", "%s", fine)
		}
		checkup.Checks = append(checkup.Checks, r.faults...)
	}
	checkup.OK = !slices.ContainsFunc(checkup.Checks, func(d spec.Diagnosis) bool { return d.Severity == spec.CheckFailed })
	return checkup, nil
}

func failedIf(grave bool) spec.Severity {
	if grave {
		return spec.CheckFailed
	}
	return spec.CheckWarns
}

func (s *Service) checkDisk(_ context.Context, r *report) (string, error) {
	free, err := freeBytes(s.DataDir)
	if err == nil && free < lowDisk {
		r.add(failedIf(free < fullDisk), "Free some space or grow the disk. While it is full, sends are refused.", "only %s is free in %s", humanize.Bytes(free), s.DataDir)
	}
	return humanize.Bytes(free) + " is free", err
}

func (s *Service) checkKeyFile(_ context.Context, r *report) (string, error) {
	if held := s.Ledger.Held(); spec.CodeOf(held) == spec.KeyHold {
		r.add(spec.CheckFailed, "The server's log has the cause: its KMS, or a key file that is out of date.", "%s: %v", spec.KeyHold, held)
	}
	if info, err := os.Stat(s.KeyFile); err != nil {
		r.add(spec.CheckFailed, "Put the file back before the server stops: it cannot start without it.", "%v", err)
	} else if info.Mode()&0o007 != 0 && runtime.GOOS != "windows" {
		r.add(spec.CheckFailed, "Run 'chmod 600' on it.", "every user has access to %s (%s)", s.KeyFile, info.Mode())
	}
	return "its file is in place, and private", nil
}

func (s *Service) checkCertificate(_ context.Context, r *report) (string, error) {
	if s.CertFile == "" {
		return "", nil
	}
	rest, err := os.ReadFile(s.CertFile)
	if err != nil {
		return "", err
	}
	block, rest := pem.Decode(rest)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return "", fmt.Errorf("%s holds no certificate", s.CertFile)
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", err
	}
	until := "it is good until " + leaf.NotAfter.Format(time.DateOnly)
	if left := leaf.NotAfter.Sub(s.Ledger.Now()); left < min(expiresSoon, leaf.NotAfter.Sub(leaf.NotBefore)/4) {
		r.add(failedIf(left < 0), "Renew "+s.CertFile+". The server picks it up without a restart.", "%s", until)
	}
	return until, nil
}

func (s *Service) checkClock(ctx context.Context, r *report) (string, error) {
	lastMS, err := store.One(ctx, s.DB, store.Value[int64], `SELECT time FROM log ORDER BY position DESC LIMIT 1`)
	if behind := spec.TimeOf(lastMS).Sub(s.Ledger.Now()); behind > spec.ProofMaxSkew {
		r.add(spec.CheckFailed, "Turn on time synchronisation on every server.", "this machine's clock is %s behind the log's last entry", behind.Round(time.Second))
	}
	return "it is not behind the log", err
}

func (s *Service) checkCommits(_ context.Context, r *report) (string, error) {
	worst := s.Ledger.Waiting()
	for _, sample := range s.latest(int(5 * time.Minute / Interval)) {
		worst = max(worst, time.Duration(sample.AcceptanceMS)*time.Millisecond)
	}
	found := fmt.Sprintf("the slowest of the last 5 minutes took %s", worst.Round(time.Millisecond))
	if worst > slowAcceptance {
		r.add(spec.CheckWarns, "Look at the disk's latency and the database's load. If the events came in a flood, lower [rates].", "%s", found)
	}
	return found, nil
}

func (s *Service) checkJobs(_ context.Context, r *report) (string, error) {
	jobs := metrics.FailingJobs()
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		r.add(spec.CheckFailed, "Mend that. The job keeps trying by itself.", "cannot %s: %.300s", name, jobs[name].Error())
	}
	return "none is failing", nil
}

func (s *Service) checkRoles(_ context.Context, r *report) (string, error) {
	health := s.Roles.Health()
	for _, role := range slices.Sorted(maps.Keys(health)) {
		if health[role] != nil {
			r.add(spec.CheckFailed, "Mend that; the server keeps starting it again. Its output is in the server's log.", "the %s is not serving: %v", role, health[role])
		}
	}
	return fmt.Sprintf("%d started, and none is down", len(health)), nil
}

func (s *Service) checkScans(ctx context.Context, r *report) (string, error) {
	lag, err := s.scanLag(ctx)
	if lag > slowScan {
		r.add(spec.CheckFailed, "Start the scanner and the enclave if they are in external_roles, and ClamAV if it is set. 'parley workload list' shows who may scan.",
			"a file has waited %s for its scan, and nobody can download it", lag.Round(time.Minute))
	}
	return "no file has waited long", err
}

func (s *Service) checkWitnesses(ctx context.Context, r *report) (string, error) {
	health, err := s.Witnesses.State(ctx)
	if health.Cause != "" {
		r.add(failedIf(health.State == spec.AuditHolding), "Run 'parley audit witnesses', and start any that has stopped. A gap or a fork is an incident.", "%s", health.Cause)
	} else if health.State == spec.Unwitnessed {
		return "", err
	}
	return "they are up to date", err
}

func (s *Service) checkPartners(ctx context.Context, r *report) (string, error) {
	partners, err := s.partners(ctx)
	if len(partners) == 0 {
		return "", err
	}
	for _, p := range partners {
		switch left := p.ExpiresAt.Sub(s.Ledger.Now()); {
		case p.State == spec.PeerStateSuspended:
			r.add(spec.CheckWarns, "Run 'parley peer resume "+p.Domain+"', or remove it.", "%s is suspended", p.Domain)
		case left < expiresSoon:
			r.add(failedIf(left < 0), "Exchange peer files again, with 'parley peer export' and 'parley peer add'.", "the link with %s is good until %s", p.Domain, p.ExpiresAt.Format(time.DateOnly))
		case p.LastErrorAt.After(p.LastSuccess):
			r.add(spec.CheckFailed, "Run 'parley peer test "+p.Domain+"'. What waits is kept, and goes once the link is back.",
				"%d things wait for %s: %s", p.EventsWaiting+p.SubmissionsWaiting, p.Domain, p.LastError)
		}
	}
	return fmt.Sprintf("%d linked, and none is failing", len(partners)), nil
}

func (s *Service) checkEffects(ctx context.Context, r *report) (string, error) {
	unknown, err := store.One(ctx, s.DB, store.Value[int64], `SELECT count(*) FROM effects WHERE state = $1`, spec.EffectUnknown)
	if unknown > 0 {
		r.add(spec.CheckWarns, "Each call's owner must look at the provider, and resolve it. None is repeated until then.", "%d brokered calls may or may not have happened", unknown)
	}
	return "", err
}

func (s *Service) checkQuotas(_ context.Context, r *report) (string, error) {
	if trip := metrics.LastTrip(); trip != nil && time.Since(trip.At) < recentTrip {
		r.add(spec.CheckWarns, "If the load is wanted, raise "+trip.Setting+" in parley.toml. If not, revoke the device, pause the agent or suspend the partner.",
			"%s refused a request %s ago", trip.Setting, time.Since(trip.At).Round(time.Second))
	}
	return "none has refused anything lately", nil
}

func (s *Service) checkAdministrators(ctx context.Context, r *report) (string, error) {
	admins, err := store.One(ctx, s.DB, store.Value[int64], `SELECT count(*) FROM people WHERE admin AND offboarded_at = 0`)
	if admins == 1 {
		r.add(spec.CheckWarns, "Appoint another with 'parley admin roles PERSON admin'.", "there is only one, who cannot be offboarded")
	}
	return fmt.Sprintf("there are %d", admins), err
}

func (s *Service) checkProvisioning(ctx context.Context, r *report) (string, error) {
	switch state, err := s.Provisioning.State(ctx); {
	case err != nil || !state.On && state.Users == 0:
		return "", err
	case !state.On:
		r.add(spec.CheckWarns, "Run 'parley admin scim start', and give the directory its token.", "the directory has no token, so those who leave are not offboarded")
	case s.Provisioning.Issuer == "":
		r.add(spec.CheckWarns, "Set [oidc] in parley.toml.", "there is no identity provider, so those whom the directory admits cannot sign in")
	default:
		return fmt.Sprintf("%d of the directory's %d people have signed in", state.Accounts, state.Users), nil
	}
	return "", nil
}

func (s *Service) checkSignals(ctx context.Context, r *report) (string, error) {
	if s.Transmitter == nil {
		return "", nil
	}
	if _, err := s.Transmitter.Keys(ctx, ""); err != nil {
		r.add(spec.CheckFailed, "Check jwks_url under [signals], and that the server can reach it. The log has the cause.", "%v", err)
	}
	return "the transmitter's keys are known", nil
}
