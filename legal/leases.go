package legal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"parley/internal/ledger"
	"parley/legal/bundle"
	"parley/roomserver"
	"parley/spec"
)

// A lease belongs to no room. A hold covers it through a custodian who issued or held it.

func periodsOf(holds []roomserver.Hold, people ...spec.PersonID) (periods []spec.Period) {
	for _, h := range holds {
		if slices.ContainsFunc(people, func(id spec.PersonID) bool { return slices.Contains(h.Custodians, id) }) {
			periods = append(periods, h.Period)
		}
	}
	return periods
}

// Covers reports whether a hold covers what any of some people or agents did at a time.
func (s *Service) Covers(tx *ledger.Tx, at time.Time, people ...spec.PersonID) (bool, error) {
	holds, err := s.activeHolds(tx)
	return overlap(periodsOf(holds, people...), at, at), err
}

// writeLeases adds the leases that the holds cover, with what was done under them within the holds' dates.
func (s *Service) writeLeases(ctx context.Context, scope *bundle.Scope, holds []roomserver.Hold, p *packer) (summaries []bundle.LeaseSummary, err error) {
	var custodians []spec.PersonID
	for _, h := range holds {
		custodians = append(custodians, h.Custodians...)
	}
	write := func(d *bundle.LeaseDocument) error {
		number := len(summaries) + 1
		if err := bundle.Sink(p.add).Bytes(bundle.LeaseFile(number), spec.MustEncode(d)); err != nil {
			return err
		}
		summary, err := scope.RenderLease(number, d, p.Files[len(p.Files)-1].Sum, p.add)
		summaries = append(summaries, summary)
		return err
	}
	ids, err := s.Leases.Of(ctx, custodians)
	for _, id := range ids {
		if err := s.gatherLease(ctx, id, holds, write); err != nil {
			return nil, err
		}
	}
	return summaries, err
}

func (s *Service) gatherLease(ctx context.Context, id spec.GrantID, holds []roomserver.Hold, write func(*bundle.LeaseDocument) error) error {
	l, err := s.Leases.Evidence(ctx, id)
	periods := periodsOf(holds, l.Issuer, l.Holder)
	if err != nil || !overlap(periods, l.CreatedAt, cmp.Or(l.EndedAt, l.ExpiresAt)) {
		return err
	}
	profiles, err := s.Directory.Profiles(ctx, []spec.PersonID{l.Issuer, l.Holder})
	if err != nil {
		return err
	}
	l.HeldBy = profiles[l.Holder]
	l.Asks = slices.DeleteFunc(l.Asks, func(a spec.LeaseAsk) bool { return !overlap(periods, a.Time, a.Time) })
	l.Facts = slices.DeleteFunc(l.Facts, func(f spec.LeaseFact) bool { return !overlap(periods, f.Time, f.Time) })
	d, size := &bundle.LeaseDocument{IssuedBy: profiles[l.Issuer].Address(), Lease: l}, 0
	err = s.Leases.EachCall(ctx, id, func(record spec.GuardRecord) (err error) {
		if !overlap(periods, record.Time, record.Time) {
			return nil
		}
		if size >= bundle.MaxDocumentBytes {
			if err := write(d); err != nil {
				return err
			}
			d.Calls, d.Lease.Asks, d.Lease.Facts, size = nil, nil, nil, 0
		}
		call := bundle.LeaseCall{GuardRecord: record}
		if record.Door == spec.DoorBroker && record.Ruling == spec.RulingAllow {
			call.Effect, err = s.Effects.Evidence(ctx, record.CallID)
		}
		d.Calls, size = append(d.Calls, call), size+len(spec.MustEncode(call))
		return err
	})
	if err != nil {
		return err
	}
	return write(d)
}
