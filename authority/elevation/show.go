package elevation

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"parley/internal/identity"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// sight is an elevation as it stands for one person.
type sight struct {
	request
	current   spec.ElevationState
	approvals []given
	// qualified is set if they could approve it, and overseer if they could review it.
	qualified, overseer bool
}

func (s *Service) see(ctx context.Context, caller *identity.Caller, id spec.GrantID, now time.Time) (sight, error) {
	r, err := s.find(ctx, id)
	if err != nil {
		return sight{}, err
	}
	return s.sightOf(ctx, caller, r, now)
}

// sightOf answers as for a missing elevation unless it concerns the caller.
func (s *Service) sightOf(ctx context.Context, caller *identity.Caller, r request, now time.Time) (seen sight, err error) {
	seen = sight{request: r, current: r.state(now), overseer: s.oversees(caller, r)}
	if seen.approvals, err = s.approvalsOf(ctx, r.ElevationID); err == nil {
		seen.qualified, err = s.qualifies(ctx, caller, r)
	}
	if err == nil && !r.owns(caller.Person.ID) && !seen.qualified && !seen.overseer && !includes(seen.approvals, caller.Person.ID) {
		err = errNoSuchElevation
	}
	return seen, err
}

func (s *Service) show(ctx context.Context, caller *identity.Caller, seen sight) (spec.Elevation, error) {
	summaries, err := s.summaries(ctx, caller, seen.Rights)
	shown := spec.Elevation{
		ElevationTerms: seen.ElevationTerms, ExpectedElevation: spec.ExpectedElevation{TransactionDigest: seen.digest()},
		State: seen.current, Summaries: summaries, Uses: seen.uses, NeedsReview: seen.needsReview, Review: seen.review,
	}
	approved := false
	for _, given := range seen.approvals {
		if !given.void || seen.granted {
			shown.Approvals, approved = append(shown.Approvals, given.ElevationApproval), approved || given.Approver.PersonID == caller.Person.ID
		}
	}
	if seen.current == spec.ElevationPending && seen.qualified && !approved {
		shown.May = append(shown.May, "approve")
	}
	if seen.current.Open() {
		shown.May = append(shown.May, "revoke")
	} else if seen.needsReview && seen.overseer {
		shown.May = append(shown.May, "review")
	}
	return shown, err
}

// summaries puts rights into words. It names a room only to its members.
func (s *Service) summaries(ctx context.Context, caller *identity.Caller, rights []spec.Right) (summaries []string, err error) {
	for _, right := range rights {
		action, _ := elevatable(right.Action)
		name := right.Resource
		switch action.On {
		case spec.OnDomain:
		case spec.OnPerson:
			person, findErr := s.directory.Find(ctx, name)
			name, err = "@"+person.Handle, errors.Join(err, findErr)
		case spec.OnRoom:
			view, peekErr := s.rooms.Peek(ctx, caller, spec.RoomID(name))
			if err = errors.Join(err, peekErr); view != nil && view.Member.Membership == spec.Joined {
				name = "#" + view.Room.Name
			}
		}
		summaries = append(summaries, action.Summary+" "+name)
	}
	return summaries, err
}

var taking = policy.Question{Action: policy.RequestElevation, Own: true}

// Get shows an elevation with each of its uses.
func (s *Service) Get(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Elevation, error) {
	if err := s.directory.Check(ctx, caller, taking); err != nil {
		return spec.Elevation{}, err
	}
	seen, err := s.see(ctx, caller, spec.GrantID(in.ID), s.ledger.Now())
	if err != nil {
		return spec.Elevation{}, err
	}
	shown, showErr := s.show(ctx, caller, seen)
	shown.Used, err = store.List(ctx, s.db, func(row store.Row) (use spec.ElevationUse, err error) {
		var usedMS int64
		err = row.Scan(&use.Action, &use.Resource, &usedMS)
		use.UsedAt = spec.TimeOf(usedMS)
		return use, err
	}, `SELECT action, resource, used_at FROM elevation_uses WHERE elevation = $1 ORDER BY number`, in.ID)
	return shown, errors.Join(err, showErr)
}

// What a list is drawn from, each part through an index of its own. $1 is its length, $2 the time and $3 the person.
const (
	waiting  = `SELECT id FROM elevations WHERE expires_at > $2 AND NOT declined UNION ALL SELECT id FROM elevations WHERE needs_review`
	orNewest = ` UNION ALL SELECT id FROM (SELECT id FROM elevations ORDER BY requested_at DESC, id LIMIT $1) newest`
	orTheirs = ` UNION ALL SELECT id FROM elevations WHERE requester = $3 OR beneficiary = $3 UNION ALL SELECT elevation FROM elevation_approvals WHERE approver = $3`
)

// listing puts first what waits on someone, so that no number of later requests hides it.
func listing(among string) string {
	return requestQuery + `e.id IN (` + among + `) ORDER BY e.needs_review DESC, (e.expires_at > $2 AND NOT e.declined) DESC, e.requested_at DESC, e.id LIMIT $1`
}

// List shows the elevations that concern the caller. Of those that they could only have approved, it leaves out the expired.
func (s *Service) List(ctx context.Context, caller *identity.Caller, in *spec.ElevationQuery) (spec.ElevationList, error) {
	list, now := spec.ElevationList{Actions: spec.Elevatables}, s.ledger.Now()
	if err := s.directory.Check(ctx, caller, taking); err != nil {
		return list, err
	}
	among, args := waiting, []any{spec.MaxListedElevations, now.UnixMilli()}
	if !in.Open && s.oversees(caller, request{}) {
		among += orNewest
	} else if !in.Open {
		among, args = among+orTheirs, append(args, caller.Person.ID)
	}
	requests, err := store.List(ctx, s.db, s.scanRequest, listing(among), args...)
	for _, r := range requests {
		if in.Open && !r.needsReview && !r.state(now).Open() {
			continue
		}
		seen, err := s.sightOf(ctx, caller, r, now)
		if errors.Is(err, errNoSuchElevation) {
			continue
		}
		shown, showErr := s.show(ctx, caller, seen)
		if list.Elevations = append(list.Elevations, shown); err != nil || showErr != nil {
			return list, errors.Join(err, showErr)
		}
	}
	return list, err
}

// after returns an elevation as a command that ended with err left it, and tells those whom it concerns.
func (s *Service) after(ctx context.Context, caller *identity.Caller, id spec.GrantID, err error) (spec.Elevation, error) {
	if err != nil {
		return spec.Elevation{}, err
	}
	shown, err := s.Get(ctx, caller, &spec.ByID{ID: string(id)})
	if err == nil {
		s.tell(context.WithoutCancel(ctx), shown.ElevationTerms)
	}
	return shown, err
}

// tell wakes the devices of the two people, of administrators and auditors, and of those who run its rooms.
// A device that is offline finds the same in its list.
func (s *Service) tell(ctx context.Context, terms spec.ElevationTerms) {
	var resources []string
	for _, right := range terms.Rights {
		resources = append(resources, right.Resource)
	}
	people, err := store.List(ctx, s.db, store.Value[spec.PersonID], `
		SELECT id FROM people WHERE admin OR auditor OR id IN ($1, $2)
		UNION SELECT m.person FROM rooms r CROSS JOIN members m WHERE r.id = ANY($3) AND m.room = r.number AND m.role IN ('owner', 'moderator')`,
		terms.Requester.PersonID, terms.Beneficiary.PersonID, resources)
	if err != nil {
		slog.Error("cannot tell people of an elevation", "error", err)
	}
	for _, person := range people {
		s.notify(person)
	}
}
