package published

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"parley/spec"
)

// lastHour is the requests that a route with several callers has taken in the past hour.
type lastHour struct {
	mu       sync.Mutex
	requests []taken // oldest first
	byCaller map[string]int64
}

type taken struct {
	caller string
	at     time.Time
}

// take counts a request, unless its caller has had as many as are left of the hour's. One caller thus
// gets half at most, and one who has had none is never refused. Otherwise it says how long to wait.
func (h *lastHour) take(caller string, perHour int64, now time.Time) (wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; len(h.requests) > 0 && now.Sub(h.requests[0].at) >= time.Hour; h.requests = h.requests[1:] {
		if h.byCaller[h.requests[0].caller]--; h.byCaller[h.requests[0].caller] == 0 {
			delete(h.byCaller, h.requests[0].caller)
		}
	}
	if own := h.byCaller[caller]; own > 0 && own >= perHour-int64(len(h.requests)) {
		return h.requests[0].at.Add(time.Hour).Sub(now)
	}
	h.requests = append(h.requests, taken{caller, now})
	h.byCaller[caller]++
	return 0
}

// share keeps one of several callers from using up an agent's turns for the hour.
func (s *Service) share(a asker) error {
	if len(a.route.Terms.callers()) == 1 {
		return nil
	}
	s.hours().ContainsOrAdd(a.route.GrantID, &lastHour{byCaller: map[string]int64{}})
	hour, known := s.hours().Get(a.route.GrantID)
	if !known {
		return nil
	}
	wait := hour.take(a.caller.ID, a.route.Terms.RequestsPerHour, s.Ledger.Now())
	if wait == 0 {
		return nil
	}
	refusal := spec.Errorf(spec.RateLimited, "you have had your share of the agent's requests for this hour; the rest are kept for its other callers")
	refusal.RetryAfterMS = max(1, wait.Milliseconds())
	return refusal
}

// pace counts one of something that an asker may do a number of times for each request in their hourly budget.
func (s *Service) pace(a asker, what string, perRequest int64) error {
	perHour := a.route.Terms.RequestsPerHour * perRequest
	fresh := rate.NewLimiter(rate.Limit(float64(perHour)/time.Hour.Seconds()), int(perHour))
	key := string(a.route.GrantID) + a.caller.ID + what
	s.rates().ContainsOrAdd(key, fresh)
	if limiter, known := s.rates().Get(key); !known || limiter.Allow() {
		return nil
	}
	refusal := spec.Errorf(spec.RateLimited, "the agent takes %d %s an hour from a caller", perHour, what)
	refusal.RetryAfterMS = max(1, time.Hour.Milliseconds()/perHour)
	return refusal
}

func (a asker) checkBudget() error {
	if !a.route.Affords(0) {
		return spec.Errorf(spec.QuotaExceeded, "the agent has taken all the requests that it was published for")
	}
	return nil
}
