package federation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"parley/internal/identity"
	"parley/internal/store"
)

const keysPerQuery = 8

// keyColumns ask of one key each. Given a list, PostgreSQL would plan to read the whole outbox, which is mostly empty.
var keyColumns = func() (columns [keysPerQuery]string) {
	for i := range columns {
		columns[i] = fmt.Sprintf(`EXISTS (SELECT 1 FROM outbox WHERE once = $%d AND refusal IS NULL) OR EXISTS (SELECT 1 FROM log WHERE once = $%[1]d)`, i+1)
	}
	return columns
}()

type sifted struct {
	seen bool
	err  error
}

// SentBefore implements [roomserver.Federation]. Nearly every send is new, so senders share the query that shows it.
func (s *Service) SentBefore(ctx context.Context, caller *identity.Caller, once []byte, host string) (bool, error) {
	result := s.sieve.Do(once, func(keys [][]byte, results []sifted) { s.sift(context.WithoutCancel(ctx), keys, results) })
	if result.seen || result.err != nil {
		return result.seen, result.err
	}
	return false, s.checkRoom(ctx, caller.Member.PersonID, host)
}

// sift says of each key whether the outbox or the log has it.
func (s *Service) sift(ctx context.Context, keys [][]byte, results []sifted) {
	for some := range slices.Chunk(keys, keysPerQuery) {
		var args, answers []any
		for i, key := range some {
			args, answers = append(args, key), append(answers, &results[i].seen)
		}
		err := s.db.Each(ctx, `SELECT `+strings.Join(keyColumns[:len(some)], ", "), args, func(row store.Row) error { return row.Scan(answers...) })
		for i := range some {
			results[i].err = err
		}
		results = results[len(some):]
	}
}
