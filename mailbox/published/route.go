package published

import (
	"context"
	"slices"
	"sync"
	"time"

	"parley/authority"
	"parley/spec"
)

// terms are those of a route's grant. Its subject is the route's ID, and its uses are requests.
type terms struct {
	Source string `json:"source"`
	spec.CardTerms
	RequestsPerHour int64     `json:"requests_per_hour"`
	KeyEpoch        int       `json:"key_epoch"`
	KeyRotatedAt    time.Time `json:"key_rotated_at,omitzero"`
	Callers         []caller  `json:"callers"`
}

func (t terms) callers() []caller {
	if t.Open {
		return append(slices.Clip(t.Callers), anonymous)
	}
	return t.Callers
}

// caller has an ID besides their name, so that a name which is given again comes with no tasks.
type caller struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Token     spec.Hash `json:"token"`
	CreatedAt time.Time `json:"created_at"`
}

var anonymous = caller{ID: spec.AnonymousCaller, Name: spec.AnonymousCaller}

type route = authority.Grant[terms]

// asker is a caller on a route that is in force.
type asker struct {
	route  route
	caller caller
}

// errShutOut is the answer for a route that has ended, and for a token that is not one of its own.
var errShutOut = spec.Errorf(spec.Forbidden, "the agent is not published for this caller")

func (s *Service) findAsker(ctx context.Context, routeID string, is func(caller) bool) (asker, error) {
	if routeID == "" || spec.CheckLine("", routeID, spec.MaxA2AIDRunes) != nil {
		return asker{}, errShutOut
	}
	routes, err := s.routes.List(ctx, authority.Filter{Subject: routeID, Limit: 1})
	if err != nil {
		return asker{}, err
	}
	for _, r := range routes {
		if i := slices.IndexFunc(r.Terms.callers(), is); i >= 0 {
			return asker{r, r.Terms.callers()[i]}, nil
		}
	}
	return asker{}, errShutOut
}

// admit reads the grant afresh, so a revocation holds at once whatever the gateway remembers.
func (s *Service) admit(ctx context.Context, claimed spec.A2AAsker) (asker, error) {
	return s.findAsker(ctx, claimed.Route, func(c caller) bool { return c.Token == claimed.Token })
}

// recent is the askers that were admitted since the log last grew.
type recent struct {
	sync.Mutex
	position int64
	askers   map[spec.A2AAsker]asker
}

// admitAtHead is admit for a request that the sequencer will decide. It reads the grant once for each
// commit: if another server has changed it since, this one's next commit collides, and decides again.
func (s *Service) admitAtHead(ctx context.Context, claimed spec.A2AAsker) (asker, error) {
	position := s.Ledger.Position()
	s.recent.Lock()
	a, known := s.recent.askers[claimed]
	known = known && s.recent.position == position && a.route.Over(s.Ledger.Now()) == ""
	s.recent.Unlock()
	if known {
		return a, nil
	}
	a, err := s.admit(ctx, claimed)
	s.recent.Lock()
	defer s.recent.Unlock()
	if position > s.recent.position || s.recent.askers == nil {
		s.recent.position, s.recent.askers = position, map[spec.A2AAsker]asker{}
	}
	if err == nil && position == s.recent.position {
		s.recent.askers[claimed] = a
	}
	return a, err
}
