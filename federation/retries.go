package federation

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"parley/internal/identity"
	"parley/internal/store"
)

// keysPerQuery are what the sieve takes. There is no "= ANY" for bytes, so a query has a fixed number of places.
var keysPerQuery = [...]int{1, 4, 16}

var sieves = func() (queries [len(keysPerQuery)]string) {
	for i, keys := range keysPerQuery {
		places := make([]string, keys)
		for n := range places {
			places[n] = fmt.Sprint("$", n+1)
		}
		queries[i] = fmt.Sprintf(`SELECT once FROM outbox WHERE once IN (%s) AND refusal IS NULL UNION ALL SELECT once FROM log WHERE once IN (%[1]s)`, strings.Join(places, ", "))
	}
	return queries
}()

type sifted struct {
	seen bool
	err  error
}

// SentBefore implements [roomserver.Federation]. Nearly every send is new, so senders share the query that shows it.
func (s *Service) SentBefore(ctx context.Context, caller *identity.Caller, once []byte, host string) (bool, error) {
	result := s.sieve.Do(once, func(keys [][]byte, results []sifted) {
		seen, err := s.sift(context.WithoutCancel(ctx), keys)
		for i, key := range keys {
			results[i] = sifted{slices.ContainsFunc(seen, func(other []byte) bool { return bytes.Equal(key, other) }), err}
		}
	})
	if result.seen || result.err != nil {
		return result.seen, result.err
	}
	return false, s.checkRoom(ctx, caller.Member.PersonID, host)
}

// sift returns those of the keys that the outbox or the log has.
func (s *Service) sift(ctx context.Context, keys [][]byte) (seen [][]byte, err error) {
	for some := range slices.Chunk(keys, keysPerQuery[len(keysPerQuery)-1]) {
		size, _ := slices.BinarySearch(keysPerQuery[:], len(some))
		args := make([]any, keysPerQuery[size])
		for i := range args {
			args[i] = some[i%len(some)]
		}
		found, err := store.List(ctx, s.db, store.Value[[]byte], sieves[size], args...)
		if err != nil {
			return nil, err
		}
		seen = append(seen, found...)
	}
	return seen, nil
}
