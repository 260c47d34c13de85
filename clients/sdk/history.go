package sdk

import (
	"cmp"
	"context"
	"iter"

	"parley/spec"
)

// History reads a room or thread, oldest first, from query.From or its start.
func (c *Client) History(ctx context.Context, query spec.HistoryQuery) iter.Seq2[*spec.Event, error] {
	query.From, query.Limit = max(query.From, 1), cmp.Or(query.Limit, spec.MaxPageEvents)
	return Items(c.historyPages(ctx, query), func(page *spec.EventPage) []spec.Event { return page.Events })
}

// pageFetch is a page of history that is on its way.
type pageFetch struct {
	from int64
	done chan struct{}
	page spec.EventPage
	err  error
}

const pagesInFlight = 3

// historyPages keeps several pages in flight through a long room. Seqs have no gaps,
// so where a full page will end can be guessed; a wrong guess is thrown away.
func (c *Client) historyPages(ctx context.Context, query spec.HistoryQuery) iter.Seq2[*spec.EventPage, error] {
	return func(yield func(*spec.EventPage, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		start := func(from int64) *pageFetch {
			fetch, query := &pageFetch{from: from, done: make(chan struct{})}, query
			query.From = from
			go func() {
				defer close(fetch.done)
				fetch.page, fetch.err = Call(ctx, c, spec.GetHistory, &query)
			}()
			return fetch
		}
		for coming, span := []*pageFetch{start(query.From)}, int64(query.Limit); len(coming) > 0; {
			current := coming[0]
			if <-current.done; current.err != nil {
				yield(nil, current.err)
				return
			}
			next := current.page.Next
			if coming = coming[1:]; next == 0 {
				coming = nil
			} else if len(coming) == 0 || coming[0].from != next {
				coming = []*pageFetch{start(next)}
			}
			for next == current.from+span && len(coming) < pagesInFlight {
				coming = append(coming, start(coming[len(coming)-1].from+span))
			}
			if !yield(&current.page, nil) {
				return
			}
		}
	}
}
