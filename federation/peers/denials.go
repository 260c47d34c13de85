package peers

import (
	"context"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"parley/internal/identity/workloads"
	"parley/spec"
)

// Each peer has this allowance of audit records for each error code, and all
// strangers share one. Past it, the next record says how many were skipped.
const (
	denialBurst    = 50
	denialInterval = time.Minute
)

type denials struct {
	mu         sync.Mutex
	allowances map[string]*allowance
}

type allowance struct {
	limiter *rate.Limiter
	skipped int64
}

// take counts n denials, and returns how many one record is now to stand for, if any.
func (d *denials) take(peer string, code spec.Code, n int64) (count int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.allowances == nil {
		d.allowances = map[string]*allowance{}
	}
	key := peer + " " + string(code)
	a := d.allowances[key]
	if a == nil {
		a = &allowance{limiter: rate.NewLimiter(rate.Every(denialInterval), denialBurst)}
		d.allowances[key] = a
	}
	if a.skipped += n; a.limiter.Allow() {
		count, a.skipped = a.skipped, 0
	}
	return count
}

// deny audits a lasting refusal, and returns it. Peer is "" unless the sender is proven.
func (s *Service) deny(ctx context.Context, peer string, head spec.PartnerHead, refusal error) error {
	code := spec.CodeOf(refusal)
	if code == "" || code.Temporary() {
		return refusal
	}
	denial := spec.AuditRecord{Resource: head.From, Reason: Plain(refusal.Error()), Details: map[string]string{"operation": head.Operation}}
	return s.audit(ctx, denial, code, s.denials.take(peer, code, 1), refusal)
}

// TurnedAway audits a request that a gateway refused.
func (s *Service) TurnedAway(ctx context.Context, gateway *workloads.Caller, in *spec.WithBody[spec.TurnedAway]) (spec.Empty, error) {
	report := in.Body
	denial := gateway.Record("", Plain(report.Domain))
	denial.Reason = "The gateway turned it away. " + spec.Codes[report.Code].Meaning
	denial.Details["operation"], denial.Details["address"] = Plain(report.Operation), Plain(report.Address)
	return spec.Empty{}, s.audit(ctx, denial, report.Code, s.denials.take("", report.Code, 1+report.Skipped), nil)
}

func (s *Service) audit(ctx context.Context, denial spec.AuditRecord, code spec.Code, count int64, outcome error) error {
	if count == 0 {
		return outcome
	}
	denial.Action, denial.Allowed, denial.Details["code"] = "partner.call", false, string(code)
	if count > 1 {
		denial.Details["skipped"] = strconv.FormatInt(count-1, 10)
	}
	return s.directory.Deny(context.WithoutCancel(ctx), denial, outcome)
}
